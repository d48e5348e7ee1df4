//! Work whose cost should grow no faster than its size.

use std::task::{Context, Waker};

use retry_runtime::{Breaker, BreakerConfig, Limiter, LimiterConfig, retry};

pub type Workload = (&'static str, fn(u32));

pub const WORKLOADS: [Workload; 3] = [
    ("waiting calls", wait),
    ("queued calls", queue),
    ("keys", add_keys),
];
pub const SIZES: [u32; 2] = [10_000, 100_000];

/// Brings this many calls into their first wait on tokio's timer, and then drops them.
fn wait(calls: u32) {
    #[retry(base = "1h", jitter = "equal")]
    async fn fail() -> Option<()> {
        None
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let _inside = runtime.enter();
    let mut waiting: Vec<_> = (0..calls).map(|_| Box::pin(fail())).collect();
    let mut cx = Context::from_waker(Waker::noop());
    assert!(
        waiting
            .iter_mut()
            .all(|call| call.as_mut().poll(&mut cx).is_pending())
    );
}

/// Puts this many calls with deadlines in a limiter's queue, and then lets them through one by one.
fn queue(calls: u32) {
    #[retry(limiter = limiter, deadline = "1h")]
    async fn call(limiter: &Limiter) -> Option<()> {
        tokio::task::yield_now().await;
        Some(())
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let (_inside, limiter) = (
        runtime.enter(),
        Limiter::new("queue", LimiterConfig::new().concurrency(1)),
    );
    let mut waiting: Vec<_> = (0..calls).map(|_| Box::pin(call(&limiter))).collect();
    let mut cx = Context::from_waker(Waker::noop());
    assert!(
        waiting
            .iter_mut()
            .all(|call| call.as_mut().poll(&mut cx).is_pending())
    );
    assert!(
        waiting
            .iter_mut()
            .all(|call| (0..2).any(|_| call.as_mut().poll(&mut cx) == Some(()).into()))
    );
}

fn add_keys(keys: u32) {
    #[retry(max = 0, breaker = breaker, key = key)]
    fn call(breaker: &Breaker, key: u32) -> Option<()> {
        None
    }
    let breaker = Breaker::new("tenants", BreakerConfig::new().max_keys(keys as usize));
    assert!((0..keys).all(|key| call(&breaker, key).is_none()));
}
