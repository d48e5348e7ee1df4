//! What hedging gains and costs, on tokio's paused clock. `--nocapture` prints each result.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};
use support::*;
use tokio::time::{Instant, sleep};

struct Servers {
    rng: RefCell<Rng>,
    latency: Cell<fn(&mut Rng) -> f64>,
    requests: Cell<u32>,
}

impl Servers {
    fn new(latency: fn(&mut Rng) -> f64) -> Self {
        Self {
            rng: rng(7).into(),
            latency: Cell::new(latency),
            requests: Cell::new(0),
        }
    }

    async fn request(&self) -> Option<()> {
        self.requests.set(self.requests.get() + 1);
        let millis = self.latency.get()(&mut self.rng.borrow_mut());
        sleep(Duration::from_secs_f64(millis / 1e3)).await;
        Some(())
    }

    /// The extra requests, in per cent, of so many calls, twenty at a time.
    async fn extra(&self, calls: u32, call: impl AsyncFn()) -> f64 {
        let before = self.requests.get();
        stream::iter(0..calls)
            .for_each_concurrent(20, |_| call())
            .await;
        100.0 * f64::from(self.requests.get() - before - calls) / f64::from(calls)
    }
}

fn exponential(rng: &mut Rng, mean: f64) -> f64 {
    -mean * (1.0 - rng.random::<f64>()).ln()
}

fn lognormal(rng: &mut Rng, median: f64) -> f64 {
    median
        * (exponential(rng, 2.0).sqrt() * (std::f64::consts::TAU * rng.random::<f64>()).cos()).exp()
}

fn long_tail(rng: &mut Rng) -> f64 {
    match rng.random::<f64>() {
        ..0.98 => rng.random_range(1.0..9.0),
        ..0.9995 => 10.0 + exponential(rng, 20.0),
        _ => 10.0 + exponential(rng, 460.0),
    }
}

#[tokio::test(start_paused = true)]
async fn a_fan_out_to_a_hundred_servers_loses_its_tail() {
    const FAN_OUTS: usize = 3_000;
    let mut results = Vec::new();
    for hedge in [None, Some(ms(10))] {
        let (servers, mut times) = (Servers::new(long_tail), Vec::new());
        for _ in 0..FAN_OUTS {
            let start = Instant::now();
            join_all((0..100).map(|_| retrying!(hedge = hedge, async || servers.request().await)))
                .await;
            times.push(start.elapsed());
        }
        times.sort();
        results.push((
            times[FAN_OUTS * 999 / 1_000 - 1],
            f64::from(servers.requests.get()) / FAN_OUTS as f64 - 100.0,
        ));
    }
    println!("p99.9 and extra requests in per cent, without and with: {results:.2?}");
    assert!(results[0].0 >= 20 * results[1].0 && results[1].1 <= 2.5);
}

#[tokio::test(start_paused = true)]
async fn the_odd_hedge_that_stalls_too_does_not_stop_the_next() {
    let (_sandbox, servers) = (
        Sandbox::with_executor_clock(),
        Servers::new(|rng| if rng.random_bool(0.02) { 1e3 } else { 5.0 }),
    );
    let slow = Cell::new(0);
    let call = async || {
        let start = Instant::now();
        retrying!(hedge = "20ms", async || servers.request().await).await;
        slow.set(slow.get() + u32::from(start.elapsed() > ms(100)));
    };
    servers.extra(100_000, call).await;
    assert!(
        slow.get() < 100,
        "{} calls in 100,000 were slow",
        slow.get()
    );
}

#[tokio::test(start_paused = true)]
async fn a_general_slowdown_does_not_double_the_load() {
    let (_sandbox, servers) = (Sandbox::with_executor_clock(), Servers::new(|_| 50.0));
    let extra = servers
        .extra(2_000, async || {
            _ = retrying!(hedge = "10ms", async || servers.request().await).await
        })
        .await;
    println!("{extra:.1}% more requests");
    assert!((1.0..=11.0).contains(&extra));
}

#[tokio::test(start_paused = true)]
async fn a_quantile_hedges_its_tail_and_follows_a_tenfold_shift() {
    type Latency = fn(&mut Rng) -> f64;
    let shapes: [[Latency; 2]; 2] = [
        [|rng| exponential(rng, 50.0), |rng| exponential(rng, 500.0)],
        [|rng| lognormal(rng, 50.0), |rng| lognormal(rng, 500.0)],
    ];
    for ([fast, slow], tail) in shapes
        .into_iter()
        .flat_map(|shape| [(shape, 10.0), (shape, 5.0)])
    {
        let (_sandbox, servers) = (Sandbox::with_executor_clock(), Servers::new(fast));
        let call = async || match tail {
            10.0 => _ = retrying!(hedge = "p90", async || servers.request().await).await,
            _ => _ = retrying!(hedge = "p95", async || servers.request().await).await,
        };
        assert_eq!(
            servers.extra(100, &call).await,
            0.0,
            "it has too few samples"
        );
        for latency in [fast, slow, fast] {
            servers.latency.set(latency);
            let (shifting, settled) = (
                servers.extra(1_500, &call).await,
                servers.extra(3_000, &call).await,
            );
            println!(
                "a tail of {tail}%: {shifting:.1}% more requests during a shift, and \
                 {settled:.1}% after"
            );
            assert!(shifting <= 2.0 * tail + 1.0 && (settled - tail).abs() <= 3.0);
        }
    }
}
