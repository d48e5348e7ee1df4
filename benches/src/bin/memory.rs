//! Sizes of futures, allocations, and how time and memory grow with waiting calls and with keys.

use std::task::{Context, Waker};
use std::time::Instant;

use allocation_counter::measure;
use retry_benches::{ASYNC, GUARDED, SYNC, future_sizes, others, repeat};
use retry_runtime::{Breaker, BreakerConfig, retry};

fn main() {
    let sizes = future_sizes();
    println!("size of the future: the bare one has {} bytes", sizes[0]);
    for ((name, _), size) in ASYNC.iter().zip(sizes).skip(1) {
        println!("  {name:<22} {:+}", size - sizes[0]);
    }

    println!("allocations in 1,000 calls, after 1,000 to warm up");
    for (name, subject) in [&SYNC[1..], &ASYNC[1..], &GUARDED[1..], &others()].concat() {
        repeat(subject, 1_000);
        println!("  {name:<22} {}", measure(|| repeat(subject, 1_000)).count_total);
    }

    for (title, run) in [("waiting calls", wait as fn(u32)), ("keys", add_keys)] {
        for count in [10_000, 100_000] {
            let timed = |_| {
                let start = Instant::now();
                run(count);
                start.elapsed()
            };
            let (time, bytes) = ((0..9).map(timed).min().unwrap(), measure(|| run(count)).bytes_max);
            println!("{count} {title}: {:?} and {} bytes each", time / count, bytes / u64::from(count));
        }
    }
}

/// Brings this many calls into their first wait on tokio's timer, and then drops them.
fn wait(calls: u32) {
    #[retry(base = "1h", jitter = "equal")]
    async fn fail() -> Option<()> {
        None
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let _inside = runtime.enter();
    let mut waiting: Vec<_> = (0..calls).map(|_| Box::pin(fail())).collect();
    let mut cx = Context::from_waker(Waker::noop());
    assert!(waiting.iter_mut().all(|call| call.as_mut().poll(&mut cx).is_pending()));
}

fn add_keys(keys: u32) {
    #[retry(breaker = breaker, key = key)]
    fn call(breaker: &Breaker, key: u32) -> Option<()> {
        Some(())
    }
    let breaker = Breaker::new("tenants", BreakerConfig::new().max_keys(keys as usize));
    assert!((0..keys).all(|key| call(&breaker, key).is_some()));
}
