//! Drives a flaky loopback service and one that has an outage, and shows the JSON log, the
//! statistics and Prometheus' `/metrics`.
//!
//! An argument sets the seconds that it runs, to leave time for scraping.

#[path = "../support/http_server.rs"]
pub mod http_server;
#[path = "warehouse.rs"]
mod warehouse;

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use http_server::{Reply, get, serve};
use metrics_exporter_prometheus::PrometheusBuilder;
use retry_runtime::on::Transient;
use retry_runtime::{retry, stats};

#[retry(name = "shop::price", base = "5ms", on = Transient, breaker = "shop", budget = "shop")]
pub fn price(shop: SocketAddr) -> io::Result<String> {
    get(shop, "/price")
}

/// What the service itself saw.
#[derive(Default)]
pub struct Served {
    pub requests: AtomicU64,
    pub successes: AtomicU64,
}

pub fn flaky_shop(served: Arc<Served>) -> io::Result<SocketAddr> {
    serve(move |_| match served.requests.fetch_add(1, SeqCst) % 40 {
        3 | 20..=23 => Reply::Status(503),
        9 => Reply::RetryAfter(429, "0.02"),
        14 => Reply::Reset,
        33 => Reply::Status(404),
        _ => Reply::Ok(served.successes.fetch_add(1, SeqCst).to_string()),
    })
}

/// Switches the statistics and the metrics on, and gives the address that serves `/metrics`.
pub fn watch() -> Result<SocketAddr, Box<dyn Error>> {
    stats::enable();
    let exporter = PrometheusBuilder::new()
        .set_buckets(&[0.001, 0.01, 0.1, 1.0])?
        .install_recorder()?;
    retry_runtime::metrics::install();
    Ok(serve(move |request| {
        if request.path == "/metrics" {
            Reply::Ok(exporter.render())
        } else {
            Reply::Status(404)
        }
    })?)
}

pub fn main() -> Result<(), Box<dyn Error>> {
    let seconds = std::env::args()
        .nth(1)
        .map_or(Ok(5), |seconds| seconds.parse())?;
    tracing_subscriber::fmt().json().flatten_event(true).init();
    let (metrics, served) = (watch()?, Arc::default());
    let shop = flaky_shop(Arc::clone(&served))?;
    eprintln!("for {seconds} s, metrics are at http://{metrics}/metrics");

    let start = Instant::now();
    let warehouse = std::thread::spawn(move || warehouse::keep_busy(Duration::from_secs(seconds)));
    while start.elapsed() < Duration::from_secs(seconds) {
        let _ = price(shop);
        std::thread::sleep(Duration::from_millis(80));
    }

    warehouse
        .join()
        .map_err(|_| "the warehouse's thread panicked")??;
    println!("\n{}", stats::snapshot());
    let scrape = get(metrics, "/metrics")?;
    scrape
        .lines()
        .filter(|line| line.starts_with("retry_") && line.contains("_total"))
        .for_each(|line| println!("{line}"));
    println!(
        "\nthe shop counted {} requests",
        served.requests.load(SeqCst)
    );
    Ok(())
}
