//! Takes a loopback service through an outage under 50 callers, and counts the requests that reach
//! it.

#[path = "../../examples/support/http_server.rs"]
mod http_server;

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use http_server::{Reply, get, serve};
use retry_runtime::{Breaker, BreakerConfig, retry};

#[retry(max = 3, base = "10ms")]
fn plain(service: SocketAddr, path: &str) -> io::Result<String> {
    get(service, path)
}

#[retry(max = 3, base = "10ms", budget = "service")]
fn with_budget(service: SocketAddr, path: &str) -> io::Result<String> {
    get(service, path)
}

#[retry(max = 3, base = "10ms", breaker = "service")]
fn with_breaker(service: SocketAddr, path: &str) -> io::Result<String> {
    get(service, path)
}

type Client = fn(SocketAddr, &str) -> io::Result<String>;

const CALLERS: u32 = 50;
const CALLS_PER_SECOND: u32 = 4;
const SECONDS: usize = 16;
/// As long as the budget's window. Calls made just before an outage earn retries too, which weighs
/// more on a short one.
const DOWN: std::ops::Range<usize> = 2..12;

fn main() -> io::Result<()> {
    Breaker::named("service").configure(BreakerConfig::new().cooldown(Duration::from_millis(1500)));
    let clients: [Client; 3] = [plain, with_budget, with_breaker];
    let start = Instant::now();
    let loads = clients.map(|_| Arc::new([const { AtomicU32::new(0) }; SECONDS]));
    let (done, all_done) = mpsc::channel::<()>();
    for (client, load) in clients.into_iter().zip(loads.clone()) {
        let service = serve(move |request| {
            // A request names the second in which its call began, so that a call meets one state of
            // the service.
            let second: usize = request.path[1..].parse().unwrap_or(0);
            load[second].fetch_add(1, Relaxed);
            if DOWN.contains(&second) {
                Reply::Status(503)
            } else {
                Reply::Ok("fine".into())
            }
        })?;
        for caller in 0..CALLERS {
            let done = done.clone();
            thread::spawn(move || (call_steadily(client, service, caller, start), done));
        }
    }

    println!(
        "{CALLERS} callers make {} calls a second. Requests that reach the service:\n",
        CALLERS * CALLS_PER_SECOND
    );
    println!("second  service     plain  budget  breaker");
    for second in 0..SECONDS {
        // A little late, for the retries of that second's last calls.
        thread::sleep(
            (start + Duration::from_millis(1000 * second as u64 + 1300))
                .saturating_duration_since(Instant::now()),
        );
        let state = if DOWN.contains(&second) {
            "down"
        } else if second < DOWN.start {
            "healthy"
        } else {
            "recovered"
        };
        let [plain, budget, breaker] = loads.each_ref().map(|load| load[second].load(Relaxed));
        println!("{second:>6}  {state:<9} {plain:>7} {budget:>7} {breaker:>8}");
    }
    drop(done);
    let _ = all_done.recv();

    let calls = DOWN.len() as u32 * CALLERS * CALLS_PER_SECOND;
    let per_call = |load: Arc<[AtomicU32; SECONDS]>| {
        f64::from(load[DOWN].iter().map(|n| n.load(Relaxed)).sum::<u32>()) / f64::from(calls)
    };
    let [plain, budget, breaker] = loads.map(per_call);
    println!(
        "\nLoad over the {calls} failing calls: plain {plain:.2}x, budget {budget:.2}x, breaker \
         {breaker:.3}x"
    );
    Ok(())
}

fn call_steadily(client: Client, service: SocketAddr, caller: u32, start: Instant) {
    let period = Duration::from_secs(1) / CALLS_PER_SECOND;
    for call in 0..SECONDS as u32 * CALLS_PER_SECOND {
        let due = start + period * call + period * caller / CALLERS;
        thread::sleep(due.saturating_duration_since(Instant::now()));
        let _ = client(service, &format!("/{}", call / CALLS_PER_SECOND));
    }
}
