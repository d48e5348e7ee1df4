//! A second service for `observe`, which is healthy but for one short outage.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use retry_runtime::on::Transient;
use retry_runtime::{Limiter, LimiterConfig, commit, retry};
use tokio::task::{JoinSet, spawn_blocking};

use super::http_server::{Reply, get, serve};

const OUTAGE: Duration = Duration::from_millis(600);
const BURST: usize = 300;

#[retry(
    name = "warehouse::stock",
    max = 1,
    base = "5ms",
    on = Transient,
    hedge = "30ms",
    limiter = "warehouse",
    idempotent = true
)]
async fn stock(warehouse: SocketAddr) -> io::Result<String> {
    spawn_blocking(move || get(warehouse, "/stock")).await?
}

#[retry(name = "warehouse::reserve", base = "5ms", on = Transient, breaker = "warehouse")]
fn reserve(warehouse: SocketAddr) -> io::Result<String> {
    commit!(get(warehouse, "/reserve"))
}

/// Makes calls for this long. Halfway through, the service fails just as a burst of them arrives.
pub fn keep_busy(length: Duration) -> io::Result<()> {
    let (start, requests) = (Instant::now(), AtomicU32::new(0));
    let warehouse = serve(move |_| {
        if (length / 2..length / 2 + OUTAGE).contains(&start.elapsed()) {
            return Reply::Status(503);
        }
        std::thread::sleep(Duration::from_millis(
            if requests.fetch_add(1, Relaxed) % 25 == 24 {
                60
            } else {
                1
            },
        ));
        Reply::Ok("3".to_owned())
    })?;
    Limiter::named("warehouse").configure(LimiterConfig::new().max_queue(BURST * 2 / 3));
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?
        .block_on(async {
            for end in [length / 2, length] {
                while start.elapsed() < end {
                    let _ = stock(warehouse).await;
                    tokio::time::sleep(Duration::from_millis(80)).await;
                }
                let _ = reserve(warehouse);
                JoinSet::from_iter(
                    (0..if end < length { BURST } else { 0 }).map(|_| stock(warehouse)),
                )
                .join_all()
                .await;
            }
        });
    Ok(())
}
