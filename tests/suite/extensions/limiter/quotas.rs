//! Several rates, costs and priorities.

use std::cell::RefCell;
use std::io;
use std::time::Duration;

use anyhow::Context;
use futures::future::{join, join_all};
use retry_runtime::http::HttpError;
use retry_runtime::{LimitExceeded, LimiterConfig, RetryContext};
use support::*;
use tokio::time::sleep;

const DEFAULT: LimiterConfig = LimiterConfig::new();
const MINUTE: Duration = secs(60);

/// The greatest sum in any period.
fn most_in(period: Duration, uses: &[(Duration, u64)]) -> u64 {
    let from = |first: usize| {
        uses[first..]
            .iter()
            .take_while(|it| it.0 < uses[first].0 + period)
            .map(|it| it.1)
            .sum()
    };
    (0..uses.len()).map(from).max().unwrap()
}

#[both]
async fn several_rates_all_hold_and_the_shortest_sets_the_pace() {
    let config = DEFAULT
        .rate(100, secs(120))
        .rate(5, secs(1))
        .rate(20, secs(1));
    assert_eq!(config, DEFAULT.rate(20, secs(1)).rate(100, secs(120)));
    let (sandbox, _, mut starts) = (Sandbox::enter(), api_limiter(config), Vec::new());
    for _ in 0..300 {
        starts.extend(retrying!(limiter = "api", async || Some((sandbox.elapsed(), 1))).await);
    }
    assert_eq!(
        (
            most_in(secs(1), &starts),
            most_in(secs(120), &starts),
            starts[99].0
        ),
        (20, 100, ms(4_950))
    );
    assert!(starts[299].0 < secs(247), "{:?}", starts[299]);
}

#[test]
fn a_fifth_rate_is_not_dropped() {
    let with = |rates: &[(u32, u64)]| {
        rates.iter().fold(DEFAULT, |config, (count, per)| {
            config.rate(*count, secs(*per))
        })
    };
    assert_eq!(
        with(&[(9, 5), (1, 1), (2, 2), (3, 3), (4, 4)]),
        with(&[(1, 1), (2, 2), (3, 3), (4, 5)])
    );
}

#[both]
async fn a_cost_starts_once_it_fits_and_an_absurd_one_uses_up_one_period() {
    let (sandbox, _, mut starts) = (
        Sandbox::enter(),
        api_limiter(DEFAULT.cost_rate(90_000, MINUTE)),
        Vec::new(),
    );
    for cost in [30_000, 50, 59_950, 1, u64::MAX, 1] {
        starts.extend(
            retrying!(limiter = "api", cost = cost, async || Some(
                sandbox.elapsed().as_secs()
            ))
            .await,
        );
    }
    assert_eq!(starts, [0, 0, 0, 60, 120, 180]);
}

#[tokio::test(start_paused = true)]
async fn with_set_cost_nearly_all_of_a_quota_is_used_and_never_more() {
    let (sandbox, uses) = (Sandbox::with_executor_clock(), RefCell::new(Vec::new()));
    api_limiter(DEFAULT.cost_rate(90_000, MINUTE));
    let worker = async |_| {
        while sandbox.elapsed() < 10 * MINUTE {
            let call = retrying!(
                limiter = "api",
                cost = 4_200,
                deadline = "2m",
                async |attempt| {
                    uses.borrow_mut().push((sandbox.elapsed(), 300));
                    sleep(ms(250)).await;
                    attempt.set_cost(9_000);
                    attempt.set_cost(300);
                    Some(())
                }
            );
            call.await.unwrap();
        }
    };
    join_all((0..100).map(worker)).await;
    let uses = uses.take();
    let share =
        uses.iter().filter(|(time, _)| *time < 10 * MINUTE).count() as f64 * 300.0 / 900_000.0;
    println!("{share:.3} of the quota is used");
    assert!(share >= 0.9 && most_in(MINUTE, &uses) <= 90_000, "{share}");
}

#[tokio::test(start_paused = true)]
async fn random_costs_never_exceed_either_quota_and_a_large_one_is_not_starved() {
    for seed in 0..10 {
        let (sandbox, uses) = (Sandbox::with_executor_clock(), RefCell::new(Vec::new()));
        api_limiter(
            DEFAULT
                .cost_rate(1_000, secs(10))
                .cost_rate(4_000, MINUTE)
                .rate(50, secs(1))
                .concurrency(5),
        );
        let worker = async |worker: u64| {
            let mut rng = rng(100 * seed + worker);
            for _ in 0..30 {
                let cost = if worker == 0 {
                    1_000
                } else {
                    rng.random_range(0..200)
                };
                let (latency, patience) = (
                    ms(rng.random_range(0..2_000)),
                    secs(rng.random_range(1..20)),
                );
                let call = retrying!(limiter = "api", cost = cost, async || {
                    uses.borrow_mut().push((sandbox.elapsed(), cost));
                    sleep(latency).await;
                    Some(())
                });
                let ended = tokio::time::timeout(
                    if worker % 3 == 1 {
                        patience
                    } else {
                        3 * MINUTE
                    },
                    call,
                )
                .await;
                assert!(ended.is_ok() || worker % 3 == 1, "{seed} {worker}");
            }
        };
        join_all((0..9).map(worker)).await;
        assert!(
            most_in(secs(10), &uses.borrow()) <= 1_000 && most_in(MINUTE, &uses.borrow()) <= 4_000,
            "{seed}"
        );
    }
}

#[both]
async fn a_cost_that_is_corrected_up_holds_the_next_back() {
    let (sandbox, _) = (
        Sandbox::enter(),
        api_limiter(DEFAULT.cost_rate(100, MINUTE)),
    );
    for _ in 0..2 {
        let call = retrying!(limiter = "api", cost = 10, async |attempt| {
            attempt.set_cost(95_usize);
            Some(())
        });
        call.await.unwrap();
    }
    assert_eq!(sandbox.elapsed(), MINUTE);
}

#[both]
async fn an_attempt_that_was_turned_away_gets_its_cost_back_and_a_refusal_names_any_other_failure()
{
    #[retry(limiter = "api", cost = 80_000, deadline = "10s", attempt = attempt)]
    async fn ask(status: u16) -> anyhow::Result<()> {
        if attempt.number() == 1 {
            Err(HttpError::new(status)).context("no answer")
        } else {
            Ok(())
        }
    }
    for (status, is_turned_away) in [(503, true), (429, true), (529, true), (500, false)] {
        let _sandbox = (
            Sandbox::enter(),
            api_limiter(DEFAULT.cost_rate(90_000, MINUTE)),
        );
        let refusal = ask(status)
            .await
            .err()
            .map(|error| error.downcast::<LimitExceeded>().unwrap().to_string());
        let expected = "limiter `api` refused the call: its turn would come too late to finish by \
                        the deadline; the last failure was: no answer (HTTP status 500)";
        assert_eq!(refusal.as_deref(), (!is_turned_away).then_some(expected));
    }
}

#[tokio::test(start_paused = true)]
async fn a_higher_priority_takes_the_next_turn_also_through_inner_calls_and_tasks() {
    #[retry(limiter = "api")]
    async fn send() -> io::Result<tokio::time::Instant> {
        Ok(tokio::time::Instant::now())
    }
    #[retry(priority = priority, deadline = "2s")]
    async fn interactive(priority: i32) -> io::Result<tokio::time::Instant> {
        tokio::spawn(RetryContext::current().scope(send())).await?
    }
    let (_sandbox, origin) = (Sandbox::with_executor_clock(), tokio::time::Instant::now());
    api_limiter(DEFAULT.rate(10, secs(1)));
    let later = async {
        sleep(ms(250)).await;
        join_all([0, 1, i32::MAX].map(interactive)).await
    };
    let (bulk, later) = join(join_all((0..1_000).map(|_| send())), later).await;
    let starts = Vec::from_iter(later.into_iter().map(|start| Some(start.ok()? - origin)));
    assert_eq!(
        (starts, bulk.iter().flatten().count()),
        (vec![None, Some(ms(400)), Some(ms(300))], 1_000)
    );
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_refuses_the_newest_of_the_lowest_priority() {
    let (sandbox, _) = (
        Sandbox::with_executor_clock(),
        api_limiter(DEFAULT.rate(1, secs(1)).max_queue(3)),
    );
    let call = async |priority| {
        retrying!(limiter = "api", priority = priority, async || Some(
            sandbox.elapsed().as_secs()
        ))
        .await
    };
    let starts = join_all([0, -1, -1, 0, 5, -1, i32::MIN].map(call)).await;
    assert_eq!(
        starts,
        [Some(0), Some(3), None, Some(2), Some(1), None, None]
    );
}

#[tokio::test(start_paused = true)]
async fn a_small_share_refuses_no_call_that_the_whole_rate_could_serve() {
    let (_sandbox, limiter) = (
        Sandbox::with_executor_clock(),
        api_limiter(DEFAULT.rate(100, secs(1))),
    );
    limiter.set_share(0.01);
    limiter.wait_for_turn(secs(60), secs(0));
    let calls =
        join_all((0..400).map(|_| retrying!(limiter = "api", deadline = "10s", async || Some(()))));
    let exchange = async {
        (
            sleep(secs(1)).await,
            limiter.set_share(0.9),
            limiter.wait_for_turn(secs(0), secs(0)),
        )
    };
    assert_eq!(join(calls, exchange).await.0, [Some(()); 400]);
}

#[tokio::test(start_paused = true)]
async fn a_cost_above_the_share_asks_the_fleet_for_more_and_waits_for_a_while() {
    let (sandbox, limiter) = (
        Sandbox::with_executor_clock(),
        api_limiter(DEFAULT.cost_rate(1_000, secs(60))),
    );
    limiter.set_share(0.25);
    limiter.wait_for_turn(secs(0), secs(5));
    let call = retrying!(limiter = "api", cost = 400, async || Some(
        sandbox.elapsed().as_secs()
    ));
    let needed = async { (sleep(secs(1)).await, limiter.usage().needed).1 };
    assert_eq!(join(call, needed).await, (Some(5), 0.4));
    assert_eq!(limiter.usage().occupied, [(0.4, secs(60))]);
}
