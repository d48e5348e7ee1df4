//! Overloads nine loopback servers for 50 s, and draws what each gets done: `cargo run --release -p
//! retry-experiments --bin overload [FILE]`.

#[path = "../panel.rs"]
mod panel;
mod scenario;

use std::error::Error;
use std::io;

use panel::{DARK_BLUE, Panel, SEA_GREEN, VERMILION};
use plotters::prelude::*;
use retry_runtime::retry;
use scenario::{CAPACITY, Client, Results, SCENARIOS, SECONDS};

const WAYS: [&str; 3] = ["plain retries", "breaker + budget", "limiter"];

#[retry(max = 1, timeout = "1s", deadline = "3s")]
async fn plain(client: &Client) -> io::Result<()> {
    client.request().await
}

#[retry(max = 1, timeout = "1s", deadline = "3s", breaker = service, budget = service)]
async fn guarded(client: &Client, service: &'static str) -> io::Result<()> {
    client.request().await
}

#[retry(max = 1, timeout = "1s", deadline = "3s", limiter = service)]
async fn limited(client: &Client, service: &'static str) -> io::Result<()> {
    client.request().await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut runs = Vec::new();
    for (scenario, way) in SCENARIOS
        .into_iter()
        .flat_map(|scenario| WAYS.map(|way| (scenario, way)))
    {
        runs.push(tokio::spawn(scenario.run(
            scenario.connect().await?,
            move |client| async move {
                match way {
                    "plain retries" => plain(&client).await.is_ok(),
                    "breaker + budget" => guarded(&client, scenario.title).await.is_ok(),
                    _ => limited(&client, scenario.title).await.is_ok(),
                }
            },
        )));
    }
    println!("Each server can do {CAPACITY} requests a second. This takes {SECONDS} s.\n");
    let mut results = Vec::new();
    for run in runs {
        results.push(run.await?);
    }

    println!("Calls that succeed after the stall, and goodput against capacity:");
    println!("{:40}{}", "", WAYS.map(|way| format!("{way:>18}")).concat());
    for (scenario, row) in SCENARIOS.iter().zip(results.chunks(WAYS.len())) {
        let scores: Vec<_> = row
            .iter()
            .map(|results| format!("{:>17.1}%", 100.0 * results.score))
            .collect();
        println!("{:40}{}", scenario.title, scores.concat());
    }
    let path = std::env::args()
        .nth(1)
        .unwrap_or_else(|| "overload.svg".to_owned());
    draw(&path, &results)?;
    println!("\ndrew {path}");
    Ok(())
}

fn draw(path: &str, results: &[Results]) -> Result<(), Box<dyn Error>> {
    let picture = SVGBackend::new(path, (960, 660)).into_drawing_area();
    picture.fill(&WHITE)?;
    let (top, bottom) = picture.split_vertically(330);
    let (left, right) = bottom.split_horizontally(480);
    let colour = |way: &str| {
        [VERMILION, SEA_GREEN, DARK_BLUE][WAYS.iter().position(|known| *known == way).unwrap_or(0)]
    };
    for ((scenario, row), area) in SCENARIOS
        .iter()
        .zip(results.chunks(WAYS.len()))
        .zip([top, left, right])
    {
        let (x, y) = (("seconds", SECONDS as f64), ("successes a second", 400.0));
        let panel = Panel {
            title: scenario.title,
            x,
            y,
            legend: SeriesLabelPosition::Coordinate(
                if area.dim_in_pixel().0 > 480 { 440 } else { 40 },
                100,
            ),
            colour,
        };
        let points = |results: &Results| {
            (0..)
                .zip(results.goodput)
                .map(|(x, y)| (f64::from(x) + 0.5, y.into()))
                .collect()
        };
        panel.draw(&area, WAYS.into_iter().zip(row.iter().map(points)))?;
    }
    Ok(picture.present()?)
}
