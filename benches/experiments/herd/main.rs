//! Shows what jitter does for clients that fail together. Prints tables, and draws `herd.svg` or
//! the path given.

#[path = "../panel.rs"]
mod panel;
mod plot;
mod simulation;

use retry_runtime::Jitter;
use simulation::{HERD, SLOT, STRATEGIES, arrivals, contention};

const CLIENTS: [usize; 6] = [1, 10, 25, 50, 75, 100];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let herds = [
        ("no jitter", arrivals(Jitter::None)),
        ("full", arrivals(Jitter::Full)),
    ];
    println!("{HERD} clients fail together. The most retries in any {SLOT:?}:");
    for (name, slots) in &herds {
        println!("{name:>14} {:>6}", slots.iter().max().unwrap_or(&0));
    }

    let costs = STRATEGIES.map(|(name, policy)| {
        (
            name,
            CLIENTS.map(|clients| (clients, contention(policy, clients, 100))),
        )
    });
    println!("\nClients contend for one record. Writes / milliseconds until all are done:");
    println!(
        "{:>14}{}",
        "clients",
        CLIENTS.map(|clients| format!("{clients:>14}")).concat()
    );
    for (name, row) in &costs {
        let cells = row
            .map(|(_, cost)| format!("{:>14}", format!("{:.0} / {:.0}", cost.writes, cost.millis)));
        println!("{name:>14}{}", cells.concat());
    }

    let path = std::env::args()
        .nth(1)
        .unwrap_or_else(|| "herd.svg".to_owned());
    plot::draw(&path, &herds, &costs)?;
    println!("\ndrew {path}");
    Ok(())
}
