//! Makes as many calls as its share of 100 a second allows. Start it in several terminals, with the
//! URL of one store.

use std::error::Error;
use std::time::{Duration, Instant};

use retry_redis::Fleet;
use retry_runtime::{Limiter, LimiterConfig, retry};

#[retry(limiter = "api")]
fn call() -> std::io::Result<()> {
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let url = std::env::args()
        .nth(1)
        .ok_or("give the URL of a store, such as redis://127.0.0.1:6379")?;
    tracing_subscriber::fmt().init();
    Limiter::named("api").configure(LimiterConfig::new().rate(100, Duration::from_secs(1)));
    let _fleet = Fleet::new(&url)?.share(Limiter::named("api")).start();
    loop {
        let (start, mut calls) = (Instant::now(), 0);
        while start.elapsed() < Duration::from_secs(1) {
            call()?;
            calls += 1;
        }
        println!("{calls} calls a second");
    }
}
