//! Bulk and interactive calls to a loopback API that meters requests and tokens, as a language
//! model's does.

#[path = "../support/http_server.rs"]
mod http_server;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::{join, join_all};
use http_server::{Reply, serve};
use retry_runtime::http::CheckStatus;
use retry_runtime::on::Transient;
use retry_runtime::{Limiter, LimiterConfig, retry};

/// It stands for a minute.
const PERIOD: Duration = Duration::from_secs(2);
const PERIODS: u32 = 6;
const REQUESTS: u32 = 400;
const TOKENS: u64 = 90_000;
/// What an answer may take at most.
const RESERVED: u64 = 4_200;

/// Takes the reserve at the start of a request, and gives back what the answer did not need.
struct Meter {
    last_refill: Instant,
    requests_left: f64,
    tokens_left: f64,
    tokens_used: u64,
    refusals: u32,
}

impl Meter {
    fn admits(&mut self) -> bool {
        let periods = std::mem::replace(&mut self.last_refill, Instant::now())
            .elapsed()
            .div_duration_f64(PERIOD);
        self.requests_left =
            (self.requests_left + periods * f64::from(REQUESTS)).min(REQUESTS.into());
        self.tokens_left = (self.tokens_left + periods * TOKENS as f64).min(TOKENS as f64);
        let has_room = self.requests_left >= 1.0 && self.tokens_left >= RESERVED as f64;
        if has_room {
            self.requests_left -= 1.0;
            self.tokens_left -= RESERVED as f64;
        } else {
            self.refusals += 1;
        }
        has_room
    }
}

fn answer(meter: &Mutex<Meter>) -> Reply {
    if !meter.lock().unwrap().admits() {
        return Reply::RetryAfter(429, "0.1");
    }
    std::thread::sleep(Duration::from_millis(5));
    let mut meter = meter.lock().unwrap();
    let tokens = 200 + meter.tokens_used % 201;
    meter.tokens_used += tokens;
    meter.tokens_left += (RESERVED - tokens) as f64;
    Reply::Ok(tokens.to_string())
}

#[retry(on = Transient, timeout = "1s", limiter = "model", cost = RESERVED, priority = priority, attempt = attempt)]
async fn complete(client: &reqwest::Client, url: &str, priority: i32) -> anyhow::Result<()> {
    let tokens: u64 = client
        .get(url)
        .send()
        .await?
        .check_status()?
        .text()
        .await?
        .parse()?;
    attempt.set_cost(tokens);
    Ok(())
}

/// Calls until the end, and gives how long each call took.
async fn caller(
    client: &reqwest::Client,
    url: &str,
    priority: i32,
    rest: Duration,
) -> Vec<Duration> {
    let mut times = Vec::new();
    let calls = async {
        loop {
            tokio::time::sleep(rest).await;
            let start = Instant::now();
            complete(client, url, priority)
                .await
                .expect("no call fails");
            times.push(start.elapsed());
        }
    };
    let _ = tokio::time::timeout(PERIOD * PERIODS, calls).await;
    times
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let (requests_left, tokens_left) = (REQUESTS.into(), TOKENS as f64);
    let meter = Arc::new(Mutex::new(Meter {
        last_refill: Instant::now(),
        requests_left,
        tokens_left,
        tokens_used: 0,
        refusals: 0,
    }));
    let shared = meter.clone();
    let (client, url) = (
        reqwest::Client::builder().no_proxy().build()?,
        format!("http://{}", serve(move |_| answer(&shared))?),
    );
    Limiter::named("model").configure(
        LimiterConfig::new()
            .rate(REQUESTS, PERIOD)
            .cost_rate(TOKENS, PERIOD),
    );

    let bulk = join_all((0..200).map(|_| caller(&client, &url, 0, Duration::ZERO)));
    let (bulk, interactive) =
        join(bulk, caller(&client, &url, 1, Duration::from_millis(100))).await;
    for (kind, mut times) in [("bulk", bulk.concat()), ("interactive", interactive)] {
        times.sort();
        println!(
            "{:>5} {kind} calls, half of them within {:.0?}",
            times.len(),
            times[times.len() / 2]
        );
    }
    let Meter {
        tokens_used,
        refusals,
        ..
    } = *meter.lock().unwrap();
    let share = tokens_used as f64 / (TOKENS * u64::from(PERIODS)) as f64;
    println!(
        "{:.1}% of the token quota was used, and {refusals} requests met a 429",
        100.0 * share
    );
    Ok(())
}
