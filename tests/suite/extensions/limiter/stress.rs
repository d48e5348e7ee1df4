//! Nested fan-outs, and threads and tasks that are dropped and panic. No limit is passed and no
//! permit lost.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use futures::future::{BoxFuture, FutureExt, join_all};
use retry_runtime::{Limiter, LimiterConfig};
use support::*;
use tokio::time::sleep;

/// Counts the requests that a service is working on.
#[derive(Default)]
struct Load {
    now: AtomicUsize,
    peak: AtomicUsize,
}

struct Request<'a>(&'a Load);

impl Load {
    fn request(&self) -> Request<'_> {
        self.peak
            .fetch_max(self.now.fetch_add(1, SeqCst) + 1, SeqCst);
        Request(self)
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        self.0.now.fetch_sub(1, SeqCst);
    }
}

/// Between its levels is one through another limiter.
#[retry(limiter = "api", limiter_key = "host")]
fn tree(depth: u32, load: &Load) -> BoxFuture<'_, Option<u32>> {
    Box::pin(async move {
        if depth == 0 {
            let _request = load.request();
            sleep(secs(1)).await;
            return Some(1);
        }
        retrying!(limiter = "other", async || join_all(
            (0..3).map(|_| tree(depth - 1, load))
        )
        .await
        .into_iter()
        .sum::<Option<u32>>())
        .await
    })
}

#[tokio::test(start_paused = true)]
async fn a_nested_fan_out_neither_deadlocks_nor_passes_the_limit() {
    for (limit, roots) in [(1, 1), (1, 4), (2, 2), (4, 1), (4, 9)] {
        let (_sandbox, limiter) = (
            Sandbox::with_executor_clock(),
            api_limiter(LimiterConfig::new().concurrency(limit)),
        );
        let load = Load::default();
        let leaves = tokio::time::timeout(secs(999), join_all((0..roots).map(|_| tree(3, &load))))
            .await
            .unwrap();
        assert_eq!(
            (leaves, load.peak.into_inner(), limiter.in_flight()),
            (vec![Some(27); roots], limit, 0)
        );
    }
}

#[both]
async fn calls_inside_an_attempt_borrow_its_permit_and_pay_the_rate() {
    let (sandbox, limiter) = (
        Sandbox::enter(),
        api_limiter(LimiterConfig::new().concurrency(1).rate(1, secs(1))),
    );
    let inner = async || retrying!(limiter = "api", async || Some(limiter.in_flight())).await;
    assert_eq!(
        retrying!(limiter = "api", async || inner().await.zip(inner().await)).await,
        Some((1, 1))
    );
    assert_eq!(sandbox.elapsed(), secs(2));
}

#[test]
fn a_borrower_that_outlives_its_lender_keeps_the_permit_and_the_next_one_borrows_nothing() {
    let (_sandbox, limiter) = (
        Sandbox::enter(),
        api_limiter(LimiterConfig::new().concurrency(1)),
    );
    let start = || {
        let mut call = Box::pin(retrying!(limiter = "api", async || std::future::pending::<
            Option<()>,
        >()
        .await));
        poll_once(call.as_mut()).is_pending().then_some(call)
    };
    let (borrower, waiter) = retrying!(limiter = "api", || start().zip(start())).unwrap();
    assert_eq!((limiter.in_flight(), limiter.waiting()), (1, 1));
    drop(borrower);
    assert_eq!((limiter.in_flight(), limiter.waiting()), (1, 0));
    drop(waiter);
    assert_eq!(limiter.in_flight(), 0);
}

#[retry(max = 2, base = "0s", limiter = limiter, limiter_key = dice % 2, deadline = "5s")]
fn task<'a>(limiter: &'a Limiter, loads: &'a [Load; 2], dice: usize) -> BoxFuture<'a, Option<()>> {
    Box::pin(async move {
        if dice % 7 == 3 && dice > 4 {
            return join_all([2, 4].map(|less| task(limiter, loads, dice.saturating_sub(less))))
                .await
                .pop()?;
        }
        let _request = loads[dice % 2].request();
        tokio::task::yield_now().await;
        end(dice)
    })
}

fn end(dice: usize) -> Option<()> {
    match dice % 11 {
        0 => resume_unwind(Box::new(())),
        1 | 2 => None,
        _ => Some(()),
    }
}

#[test]
fn after_any_mix_of_drops_and_panics_nothing_is_in_flight_or_waiting() {
    let config = LimiterConfig::new().concurrency(3).max_keys(1);
    let (limiter, loads) = (Limiter::new("stress", config), <[Load; 2]>::default());
    let (limiter, loads) = (&limiter, &loads);
    std::thread::scope(|scope| {
        for mut rng in (0..4).map(rng) {
            scope.spawn(move || {
                for dice in (0..1_000).map(|_| rng.random_range(0..1_000)) {
                    let _ = catch_unwind(AssertUnwindSafe(|| {
                        retrying!(
                            base = "0s",
                            limiter = limiter,
                            limiter_key = dice % 2,
                            || {
                                let _request = loads[dice % 2].request();
                                std::thread::yield_now();
                                end(dice)
                            }
                        )
                    }));
                }
            });
        }
        for mut rng in (4..7).map(rng) {
            scope.spawn(move || {
                for round in 0..500 {
                    let mut calls = Vec::from_iter((0..6).map(|_| {
                        let call =
                            AssertUnwindSafe(task(limiter, loads, rng.random_range(0..1_000)))
                                .catch_unwind();
                        (call, rng.random_range(0..12))
                    }));
                    while !calls.is_empty() {
                        calls.retain_mut(|(call, polls)| {
                            *polls -= 1;
                            *polls >= 0 && poll_once(std::pin::Pin::new(call)).is_pending()
                        });
                    }
                    if round % 50 == 0 {
                        limiter.configure(if round % 100 == 0 {
                            config.rate(100_000, secs(1))
                        } else {
                            config
                        });
                        limiter.pause(ms(1));
                    }
                }
            });
        }
    });
    assert_eq!((limiter.in_flight(), limiter.waiting()), (0, 0));
    assert_eq!(loads.each_ref().map(|load| load.peak.load(SeqCst)), [3, 3]);
}
