//! Two attempts at once: when the second starts, and whose result stands.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use retry_runtime::events::{Event, Reason};
use retry_runtime::http::HttpError;
use retry_runtime::on::Transient;
use retry_runtime::{
    Attempt, Breaker, BreakerConfig, BreakerState, Budget, BudgetConfig, LimiterConfig, overrides,
    stats,
};
use support::*;
use tokio::time::{Instant, sleep};

/// How an attempt ends, after so many milliseconds.
#[derive(Clone, Copy, Debug)]
enum End {
    Ok(u64),
    Reset(u64),
    NotFound(u64),
    Hint(u64, &'static str),
    Panic(u64),
    /// Commits at the first time, and loses the connection at the second.
    Commit(u64, u64),
}
use End::*;

/// Plays one `End` for each attempt, and notes when each starts and stops.
struct Service {
    script: Vec<End>,
    origin: Instant,
    spans: Shared<(u32, u128, u128)>,
}

struct Span<'a>(&'a Service, u32, u128);

impl Drop for Span<'_> {
    fn drop(&mut self) {
        self.0
            .spans
            .push((self.1, self.2, self.0.origin.elapsed().as_millis()));
    }
}

impl Service {
    fn new(script: &[End]) -> Self {
        Self {
            script: script.to_vec(),
            origin: Instant::now(),
            spans: Shared::default(),
        }
    }

    /// The attempt's number is its value, or the text of its error.
    async fn serve(&self, attempt: Attempt<'_>) -> io::Result<u32> {
        let number = attempt.number();
        let _span = Span(self, number, self.origin.elapsed().as_millis());
        let end @ (Ok(time)
        | Reset(time)
        | NotFound(time)
        | Hint(time, _)
        | Panic(time)
        | Commit(time, _)) = self.script[number as usize - 1];
        sleep(ms(time)).await;
        let kind = match end {
            Ok(_) => return Result::Ok(number),
            Hint(_, hint) => return Err(HttpError::new(503).retry_after(hint).into()),
            Panic(_) => resume_unwind(Box::new(())),
            Commit(_, until) => {
                _ = attempt.committing();
                sleep(ms(until - time)).await;
                ErrorKind::ConnectionReset
            }
            Reset(_) => ErrorKind::ConnectionReset,
            NotFound(_) => ErrorKind::NotFound,
        };
        Err(io::Error::new(kind, number.to_string()))
    }

    #[retry(hedge = "50ms", base = "1s", jitter = "none", timeout = "500ms", on = Transient, attempt = attempt)]
    async fn call(&self) -> io::Result<u32> {
        self.serve(attempt).await
    }

    #[retry(hedge = "50ms", max = max, base = "0s", breaker = "api", budget = "api", limiter = "api", attempt = attempt)]
    async fn guarded(&self, max: u32) -> io::Result<u32> {
        self.serve(attempt).await
    }

    fn spans(&self) -> Vec<(u128, u128)> {
        let mut spans = self.spans.take();
        spans.sort();
        spans
            .into_iter()
            .map(|(_, start, end)| (start, end))
            .collect()
    }
}

#[tokio::test(start_paused = true)]
async fn whose_result_stands_and_when_each_attempt_runs() {
    type Case = (
        &'static [End],
        Result<u32, &'static str>,
        &'static [(u128, u128)],
    );
    let cases: [Case; 15] = [
        (&[Ok(50)], Result::Ok(1), &[(0, 50)]),
        (&[Ok(400), Ok(10)], Result::Ok(2), &[(0, 60), (50, 60)]),
        (&[Ok(70), Ok(400)], Result::Ok(1), &[(0, 70), (50, 70)]),
        // A retryable error does not win.
        (&[Reset(60), Ok(100)], Result::Ok(2), &[(0, 60), (50, 150)]),
        (&[Ok(100), Reset(1)], Result::Ok(1), &[(0, 100), (50, 51)]),
        // A permanent error does if it is the first attempt's.
        (&[NotFound(60), Ok(100)], Err("1"), &[(0, 60), (50, 60)]),
        (
            &[Ok(100), NotFound(1)],
            Result::Ok(1),
            &[(0, 100), (50, 51)],
        ),
        (
            &[Reset(60), NotFound(20), Ok(1)],
            Result::Ok(3),
            &[(0, 60), (50, 70), (1_070, 1_071)],
        ),
        // Hedges use up `max`, and lengthen no wait.
        (
            &[Reset(90), Reset(1), Reset(60), Reset(20)],
            Err("3"),
            &[(0, 90), (50, 51), (1_090, 1_150), (1_140, 1_160)],
        ),
        (
            &[Reset(1), Reset(1), Reset(1), Reset(99)],
            Err("4"),
            &[(0, 1), (1_001, 1_002), (3_002, 3_003), (7_003, 7_102)],
        ),
        // The longer hint counts, in either order.
        (
            &[Hint(90, "2"), Hint(1, "7"), Ok(1)],
            Result::Ok(3),
            &[(0, 90), (50, 51), (7_090, 7_091)],
        ),
        (
            &[Reset(60), Hint(20, "7"), Ok(1)],
            Result::Ok(3),
            &[(0, 60), (50, 70), (7_070, 7_071)],
        ),
        // Each has its own timeout.
        (&[Ok(999), Ok(480)], Result::Ok(2), &[(0, 500), (50, 530)]),
        // Whichever commits first is the only one from then on.
        (
            &[Commit(60, 90), Commit(20, 30)],
            Err("1"),
            &[(0, 90), (50, 60)],
        ),
        (
            &[Commit(80, 90), Commit(10, 70)],
            Err("2"),
            &[(0, 60), (50, 120)],
        ),
    ];
    for (script, expected, spans) in cases {
        let (sandbox, service) = (Sandbox::with_executor_clock(), Service::new(script));
        let result = assert_send(service.call())
            .await
            .map_err(|error| error.to_string());
        assert_eq!(
            (result, service.spans()),
            (expected.map_err(str::to_owned), spans.to_vec()),
            "{script:?}"
        );
        assert!(
            matches!(sandbox.events().pop(), Some(Event::End { attempts, .. }) if attempts as usize == spans.len())
        );
        assert_eq!(
            reasons(&sandbox) == [Reason::InDoubt],
            matches!(script[0], Commit(..))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_hedge_that_commits_after_the_first_has_failed_leaves_the_call_in_doubt() {
    let (sandbox, service) = (
        Sandbox::with_executor_clock(),
        Service::new(&[Reset(60), Commit(20, 30)]),
    );
    assert_eq!(
        (
            service.call().await.unwrap_err().to_string(),
            reasons(&sandbox)
        ),
        ("2".into(), vec![Reason::InDoubt])
    );
}

#[tokio::test(start_paused = true)]
async fn a_hedge_that_may_not_start_is_skipped_and_the_call_goes_on() {
    let obstacles: [(u32, fn()); 7] = [
        (0, || ()),
        (3, || overrides::set("*", "max = 0").unwrap()),
        (3, || Breaker::named("api").force_open()),
        (3, || {
            _ = Budget::named("api").configure(BudgetConfig::new().ratio(0.0).min_calls(0))
        }),
        (3, || _ = api_limiter(LimiterConfig::new().concurrency(1))),
        (3, || api_limiter(LimiterConfig::new()).pause(ms(60))),
        (3, || {
            api_limiter(LimiterConfig::new().rate(1, secs(1))).pause(ms(51))
        }),
    ];
    for (max, obstacle) in obstacles {
        let (_sandbox, service) = (
            Sandbox::with_executor_clock(),
            Service::new(&[Ok(100), Ok(1)]),
        );
        let (result, ()) = tokio::join!(service.guarded(max), sleep(ms(10)).map(|()| obstacle()));
        assert_eq!(
            (
                result.unwrap(),
                service.spans(),
                stats::snapshot().limiters[0].refused
            ),
            (1, vec![(0, 100)], 0)
        );
    }
    let (_sandbox, service) = (
        Sandbox::with_executor_clock(),
        Service::new(&[Ok(100), Ok(1)]),
    );
    assert_eq!(
        retrying!(nested = "outer", async || service.call().await)
            .await
            .unwrap(),
        1
    );
    assert_eq!(service.guarded(3).await.unwrap(), 2, "with no obstacle");
}

#[tokio::test(start_paused = true)]
async fn a_probe_is_not_hedged_and_nor_is_a_commit_at_any_depth() {
    let (_sandbox, service) = (Sandbox::with_executor_clock(), Service::new(&[Reset(1)]));
    Breaker::named("api").configure(BreakerConfig::new().failures(1).probes(2));
    service.guarded(0).await.unwrap_err();
    sleep(secs(30)).await;
    assert_eq!(Service::new(&[Ok(100), Ok(1)]).guarded(3).await.unwrap(), 1);

    let service = Service::new(&[Commit(10, 100)]);
    service.call().await.unwrap_err();
    let inner = async || retrying!(async |attempt| service.serve(attempt).await).await;
    retrying!(hedge = "50ms", nested = "inner", async || inner().await)
        .await
        .unwrap_err();
    assert_eq!(service.spans().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn after_a_drop_or_a_panic_at_any_point_each_permit_has_ended_once() {
    let ends = |time| [Ok(time), Reset(time), Panic(time)];
    for (first, hedge) in ends(100).into_iter().flat_map(|first| {
        [20, 80]
            .map(ends)
            .concat()
            .into_iter()
            .map(move |hedge| (first, hedge))
    }) {
        for patience in [10, 50, 60, 70, 90, 100, 110, 130, 140] {
            let (sandbox, service) = (
                Sandbox::with_executor_clock(),
                Service::new(&[first, hedge]),
            );
            let limiter = api_limiter(LimiterConfig::new().concurrency(2));
            let _ = tokio::time::timeout(
                ms(patience),
                AssertUnwindSafe(service.guarded(1)).catch_unwind(),
            )
            .await;
            let spans = service.spans();
            let ran_out = |(end, (start, stop)): (&End, &(u128, u128))| matches!(end, Reset(time) if stop - start == u128::from(*time));
            let failures = [first, hedge]
                .iter()
                .zip(&spans)
                .filter(|pair| ran_out(*pair))
                .count() as u64;
            let succeeded = reasons(&sandbox) == [Reason::Success];
            let seen = (
                limiter.in_flight(),
                reasons(&sandbox).len(),
                stats::snapshot().breakers[0].failures_in_a_row,
            );
            assert_eq!(
                seen,
                (0, 1, if succeeded { 0 } else { failures }),
                "{first:?} {hedge:?} {patience}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_loser_counts_for_the_breaker_only_if_it_was_slow() {
    for (slow_call, expected) in [(ms(55), BreakerState::Open), (ms(65), BreakerState::Closed)] {
        let _sandbox = Sandbox::with_executor_clock();
        Breaker::named("api").configure(BreakerConfig::new().failures(1).slow_call(slow_call));
        Service::new(&[Ok(400), Ok(10)]).guarded(3).await.unwrap();
        assert_eq!(Breaker::named("api").state(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn both_are_polled_throughout_so_one_cannot_sit_on_a_lock_that_the_other_needs() {
    #[retry(hedge = "50ms", attempt = attempt, clone(text))]
    async fn call(lock: &tokio::sync::Mutex<Vec<String>>, mut text: String) -> Option<String> {
        let mut keys = lock.lock().await;
        keys.push(attempt.idempotency_key().to_owned());
        text.push_str(&attempt.number().to_string());
        sleep(ms(100)).await;
        (attempt.number() == 2).then_some(text)
    }
    let (_sandbox, keys) = (Sandbox::with_executor_clock(), Vec::new().into());
    assert_eq!(
        assert_send(call(&keys, "try ".into())).await.unwrap(),
        "try 2"
    );
    assert!(matches!(&keys.into_inner()[..], [first, second] if first == second));
}

#[tokio::test(start_paused = true)]
async fn each_hook_sees_each_result_once_and_a_rejected_value_does_not_win() {
    let (_sandbox, seen) = (Sandbox::with_executor_clock(), RefCell::new(Vec::new()));
    let note = |what: String| seen.borrow_mut().push(what);
    let service = Service::new(&[Ok(60), Ok(20), Reset(60), Reset(1), Ok(60), Ok(20)]);
    let result = retrying!(
        max = 5,
        hedge = Some(ms(50)),
        backoff = |_| ms(1),
        when = |error| (note(format!("when {error}")), true).1,
        retry_ok = |number| (note(format!("ok {number}")), *number == 1).1,
        until = |_| false,
        until_error = |last| io::Error::other(last.to_string()),
        on_retry = |error, info| note(format!("retry {error} after {}", info.attempt())),
        async |attempt| service.serve(attempt).await
    );
    assert_eq!(result.await.unwrap_err().to_string(), "5");
    assert_eq!(
        seen.take(),
        [
            "ok 1",
            "ok 2",
            "when 4",
            "when 3",
            "retry 3 after 4",
            "ok 5",
            "ok 6"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn it_fits_traits_read_only_references_values_that_are_not_send_and_no_delay() {
    #[async_trait::async_trait]
    trait Source {
        async fn read(&mut self, key: &mut str) -> Option<usize>;
    }
    struct Memory(String);
    #[async_trait::async_trait]
    impl Source for Memory {
        #[retry(hedge = "p99.9", fallback = |_| None)]
        async fn read(&mut self, key: &mut str) -> Option<usize> {
            self.0.clone().find(&*key)
        }
    }
    #[retry(hedge = delay, attempt = attempt, shutdown = std::future::pending::<()>())]
    async fn local(delay: Option<Duration>) -> io::Result<std::rc::Rc<u32>> {
        sleep(ms(100 / u64::from(attempt.number()).pow(3))).await;
        Result::Ok(attempt.number().into())
    }
    assert_eq!(
        Memory("abc".into()).read(&mut "c".to_owned()).await,
        Some(2)
    );
    let delays = [None, Some(Duration::MAX), Some(Duration::ZERO)];
    let numbers = join_all(delays.map(|delay| assert_send(local(delay)))).await;
    assert_eq!(
        Vec::from_iter(numbers.into_iter().map(|number| *number.unwrap())),
        [1, 1, 2]
    );
}

#[test]
fn it_needs_no_tokio() {
    let hang_once = async |attempt: Attempt<'_>| match attempt.number() {
        1 => std::future::pending().await,
        number => Some(number),
    };
    assert_eq!(
        futures::executor::block_on(
            retrying!(hedge = "1ms", async |attempt| hang_once(attempt).await)
        ),
        Some(2)
    );
}

#[tokio::test]
async fn in_a_sandbox_it_outruns_injected_latency_and_is_not_among_the_waits() {
    use retry_runtime::chaos::{Fault, inject};
    let sandbox = Sandbox::enter();
    let _slow = inject("*", Fault::latency(secs(3_600)).times(1));
    let number =
        retry_runtime::retrying!(hedge = "1m", async |attempt| Some(attempt.number())).await;
    assert_eq!(
        (number, sandbox.elapsed(), sandbox.waits()),
        (Some(2), secs(60), vec![])
    );
}

#[tokio::test(start_paused = true)]
async fn reset_after_goes_by_the_attempt_whose_error_stands_and_not_by_the_round() {
    for (script, attempts) in [
        ([Reset(400); 8], 4),
        (
            [
                Reset(600),
                Reset(1),
                Reset(1),
                Reset(600),
                Reset(1),
                Reset(1),
                Reset(1),
                Ok(1),
            ],
            8,
        ),
    ] {
        let (_sandbox, service) = (Sandbox::with_executor_clock(), Service::new(&script));
        let call = retrying!(
            hedge = "300ms",
            reset_after = "500ms",
            worker = false,
            async |attempt| service.serve(attempt).await
        );
        assert_eq!(
            (call.await.is_ok(), service.spans().len()),
            (attempts == 8, attempts)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn none_starts_after_shutdown() {
    let (stop, service) = (
        tokio_util::sync::CancellationToken::new(),
        Service::new(&[Reset(100), Ok(1)]),
    );
    stop.cancel();
    let call = retrying!(
        hedge = "50ms",
        shutdown = stop.cancelled(),
        async |attempt| service.serve(attempt).await
    );
    assert_eq!(
        (call.await.is_err(), service.spans()),
        (true, vec![(0, 100)])
    );
}

#[tokio::test]
async fn a_first_attempt_that_uses_up_the_tasks_budget_does_not_starve_the_hedge() {
    let permits = tokio::sync::Semaphore::new(1);
    let call = retrying!(hedge = "1ms", async |attempt| {
        for _ in 0..if attempt.number() == 1 {
            100_000_000
        } else {
            1_000
        } {
            drop(permits.acquire().await);
        }
        Some(attempt.number())
    });
    assert_eq!(call.await, Some(2));
}
