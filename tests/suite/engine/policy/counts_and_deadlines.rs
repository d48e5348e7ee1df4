//! Counting, deadlines, hints, hooks and the options' values, through annotated functions.

use std::io;
use std::time::Duration;

use retry_runtime::events::{Event, Reason};
use retry_runtime::http::HttpError;
use retry_runtime::{Backoff, Jitter, Policy, Verdict};
use support::*;

#[also_as_block]
#[both]
async fn three_attempts_are_three_runs_two_waits_two_hooks_and_the_third_error() {
    #[retry(attempts = 3, base = "50ms", jitter = "none", on_retry = |error, info| {
        hooks.push((error.to_string(), info.attempt(), info.wait()));
    })]
    async fn call(flaky: &Flaky, hooks: &mut Vec<(String, u32, Duration)>) -> io::Result<u32> {
        flaky.call()
    }
    let (sandbox, mut hooks) = (Sandbox::enter(), Vec::new());
    assert_eq!(
        call(&Flaky::dead(), &mut hooks)
            .await
            .unwrap_err()
            .to_string(),
        "3"
    );
    assert_eq!(hooks, [("1".into(), 1, ms(50)), ("2".into(), 2, ms(100))]);
    assert_eq!(
        (sandbox.waits(), sandbox.elapsed()),
        (vec![ms(50), ms(100)], ms(150))
    );
}

#[also_as_block]
#[both]
async fn the_defaults_are_three_jittered_retries_and_no_deadline() {
    #[retry]
    async fn slow(sandbox: &Sandbox, flaky: &Flaky) -> io::Result<u32> {
        sandbox.advance(secs(100 * 86_400));
        flaky.call()
    }
    let sandbox = Sandbox::enter();
    assert_eq!(
        slow(&sandbox, &Flaky::dead())
            .await
            .unwrap_err()
            .to_string(),
        "4"
    );
    assert!(
        sandbox
            .waits()
            .iter()
            .zip([100, 200, 400])
            .all(|(wait, most)| *wait < ms(most))
    );
}

#[also_as_block]
#[both]
async fn expressions_are_evaluated_once_and_may_use_self_and_the_arguments() {
    struct Client {
        pause: Duration,
        evaluations: u32,
    }
    impl Client {
        fn retries(&mut self) -> usize {
            self.evaluations += 1;
            2
        }
        #[retry(max = self.retries(), base = self.pause, cap = self.pause * 2, factor = factor, jitter = jitter)]
        async fn call(&mut self, factor: u32, jitter: Jitter) -> Option<()> {
            self.pause *= 100;
            None
        }
    }
    let (sandbox, mut client) = (
        Sandbox::enter(),
        Client {
            pause: secs(1),
            evaluations: 0,
        },
    );
    client.call(3, Jitter::None).await;
    assert_eq!(
        (sandbox.waits(), client.evaluations),
        (vec![secs(1), secs(2)], 1)
    );
}

#[also_as_block]
#[both]
async fn options_override_the_policy_beside_them() {
    const DB: Policy = Policy::new()
        .max(5)
        .base(secs(1))
        .backoff(Backoff::Linear)
        .jitter(Jitter::None);
    #[retry(policy = DB, attempts = 3)]
    async fn by_value() -> Option<()> {
        None
    }
    #[retry(cap = "50ms", policy = policy, max = 1)]
    async fn by_reference(policy: &Policy) -> Option<()> {
        None
    }
    let sandbox = Sandbox::enter();
    by_value().await;
    by_reference(&DB).await;
    assert_eq!(sandbox.waits(), [secs(1), secs(2), ms(50)]);
}

#[also_as_block]
#[both]
async fn wild_run_time_values_saturate() {
    #[retry(attempts = attempts, base = long, cap = long, max_hint = long, factor = factor, jitter = "none")]
    async fn call(flaky: &Flaky, attempts: i64, long: Duration, factor: f64) -> io::Result<u32> {
        flaky.call()
    }
    #[retry(deadline = Duration::MAX, max = u64::MAX)]
    async fn endless(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    let sandbox = Sandbox::enter();
    for (attempts, runs) in [(0, 1), (-5, 1), (i64::MAX, 3)] {
        let flaky = Flaky::failing(2);
        let _ = call(&flaky, attempts, Duration::MAX, f64::NAN).await;
        assert_eq!(flaky.runs(), runs);
    }
    assert_eq!(sandbox.waits(), [secs(30 * 86_400); 2]);
    assert_eq!(endless(&Flaky::failing(100)).await.unwrap(), 101);
}

#[also_as_block]
#[both]
async fn no_wait_begins_that_would_end_after_the_deadline() {
    #[retry(max = 9, base = "1s", jitter = "none", deadline = "5s", attempt = attempt, keep(runs))]
    async fn call(sandbox: &Sandbox, runs: &mut Vec<(u64, u64)>) -> Option<()> {
        runs.push((sandbox.elapsed().as_secs(), attempt.time_left()?.as_secs()));
        None
    }
    let (sandbox, mut runs) = (Sandbox::enter(), Vec::new());
    call(&sandbox, &mut runs).await;
    assert_eq!(
        (runs, sandbox.elapsed()),
        (vec![(0, 5), (1, 4), (3, 2)], secs(3))
    );
    assert_eq!(reasons(&sandbox), [Reason::Deadline]);
}

#[also_as_block]
#[both]
async fn a_deadline_cancels_nothing_and_a_slow_hook_does_not_break_it() {
    #[retry(deadline = "2s", base = "0s")]
    async fn slow_attempt(sandbox: &Sandbox, flaky: &Flaky) -> io::Result<u32> {
        sandbox.advance(secs(5));
        flaky.call()
    }
    #[retry(deadline = "5s", base = "4s", jitter = "none", on_retry = |_, _| sandbox.advance(secs(3)))]
    async fn slow_hook(sandbox: &Sandbox) -> Option<()> {
        None
    }
    let sandbox = Sandbox::enter();
    assert_eq!(
        slow_attempt(&sandbox, &Flaky::dead())
            .await
            .unwrap_err()
            .to_string(),
        "1"
    );
    slow_hook(&sandbox).await;
    assert_eq!(sandbox.elapsed(), secs(5 + 4));
}

#[also_as_block]
#[both]
async fn a_hint_lengthens_the_wait_past_the_cap_and_uses_up_an_attempt() {
    #[retry(base = "1s", factor = 4, cap = "10s", jitter = "none")]
    async fn call(hint: &str) -> Result<(), HttpError> {
        Err(HttpError::new(503).retry_after(hint))
    }
    let sandbox = Sandbox::enter();
    call("3").await.unwrap_err();
    call("120").await.unwrap_err();
    assert_eq!(sandbox.waits(), [3, 4, 10, 120, 120, 120].map(secs));
    call("86400").await.unwrap_err();
    assert_eq!(sandbox.waits().len(), 6);
    assert_eq!(
        reasons(&sandbox),
        [Reason::Exhausted, Reason::Exhausted, Reason::HintTooLong]
    );
}

#[also_as_block]
#[both]
async fn a_hint_gets_up_to_a_tenth_of_jitter_within_max_hint_and_the_deadline() {
    #[retry(max = 1, base = "1ms", max_hint = max_hint, deadline = deadline, when = |_| Verdict::RetryAfter(secs(10)))]
    async fn wait(max_hint: Duration, deadline: Duration) -> Result<(), ()> {
        Err(())
    }
    for (max_hint, deadline, most) in [
        (60_000, 60_000, 11_000),
        (10_500, 60_000, 10_500),
        (60_000, 10_200, 10_200),
    ] {
        let sandbox = Sandbox::enter();
        for _ in 0..100 {
            wait(ms(max_hint), ms(deadline)).await.unwrap_err();
        }
        let (shortest, longest) = (
            sandbox.waits().into_iter().min().unwrap(),
            sandbox.waits().into_iter().max().unwrap(),
        );
        assert!(
            (ms(10_000)..ms(10_100)).contains(&shortest)
                && (ms(most - 100)..=ms(most)).contains(&longest)
        );
    }
    let sandbox = Sandbox::enter();
    wait(secs(60), secs(9)).await.unwrap_err();
    assert_eq!(reasons(&sandbox), [Reason::Deadline]);
}

#[also_as_block]
#[both]
async fn until_retries_values_and_errors_and_fails_if_it_never_holds() {
    #[retry(max = 2, until = |run| *run >= wanted, on_retry = |_, info| hooks.push(info.attempt()))]
    async fn poll(flaky: &Flaky, wanted: u32, hooks: &mut Vec<u32>) -> io::Result<u32> {
        flaky.call()
    }
    let (sandbox, mut hooks) = (Sandbox::enter(), Vec::new());
    assert_eq!(poll(&Flaky::failing(0), 2, &mut hooks).await.unwrap(), 2);
    let error = poll(&Flaky::failing(1), 9, &mut hooks).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "still not ready after 3 attempts; the last failure was: 1"
    );
    assert_eq!(
        (hooks, reasons(&sandbox)),
        (vec![1], vec![Reason::Success, Reason::Exhausted])
    );
}

#[also_as_block]
#[both]
async fn on_retry_may_change_self() {
    struct Client {
        token: u32,
    }
    impl Client {
        #[retry(on_retry = |stale, _| self.token = stale + 1)]
        async fn call(&mut self) -> Result<u32, u32> {
            if self.token < 2 {
                Err(self.token)
            } else {
                Ok(self.token)
            }
        }
    }
    let _sandbox = Sandbox::enter();
    assert_eq!(Client { token: 0 }.call().await, Ok(2));
}

#[also_as_block]
#[both]
async fn the_idempotency_key_is_one_random_uuid_per_call() {
    #[retry(max = 1, base = "0s", attempt = this, keep(keys))]
    async fn send(keys: &mut Vec<String>) -> Option<()> {
        assert_eq!(
            (this.number() as usize - 1, this.time_left()),
            (keys.len() % 2, None)
        );
        keys.push(this.idempotency_key().to_owned());
        None
    }
    let mut keys = Vec::new();
    send(&mut keys).await;
    send(&mut keys).await;
    assert!(keys[0] == keys[1] && keys[1] != keys[2] && keys[2] == keys[3]);
    let parts: Vec<_> = keys[0].split('-').collect();
    assert_eq!(
        parts.iter().map(|part| part.len()).collect::<Vec<_>>(),
        [8, 4, 4, 4, 12]
    );
    assert!(parts[2].starts_with('4') && parts[3].starts_with(['8', '9', 'a', 'b']));
}

#[retry(max = 0)]
fn r#loop() -> Option<()> {
    None
}

#[also_as_block]
#[test]
fn the_name_is_the_path_unless_one_is_given() {
    #[retry(max = 0, name = "orders::save")]
    fn named() -> Option<()> {
        None
    }
    let sandbox = Sandbox::enter();
    r#loop();
    named();
    assert!(matches!(
        sandbox.events()[..],
        [
            Event::End {
                name: "suite::engine::policy::counts_and_deadlines::loop",
                ..
            },
            Event::End {
                name: "orders::save",
                ..
            }
        ]
    ));
}

#[also_as_block]
#[test]
fn a_panic_is_never_retried() {
    #[retry]
    fn call(flaky: &Flaky) -> io::Result<u32> {
        Ok(flaky.call().expect("the body panics"))
    }
    let (sandbox, flaky) = (Sandbox::enter(), Flaky::dead());
    assert!(std::panic::catch_unwind(|| call(&flaky)).is_err());
    assert_eq!(
        (flaky.runs(), reasons(&sandbox)),
        (1, vec![Reason::Panicked])
    );
}

#[also_as_block]
#[both]
async fn callers_with_one_hint_come_back_apart_even_at_max_hint_or_near_the_deadline() {
    #[retry(max = 1, deadline = deadline)]
    async fn call(hint: &str, deadline: Duration) -> Result<(), HttpError> {
        Err(HttpError::new(429).retry_after(hint))
    }
    for (hint, deadline, most) in [
        ("120", secs(999), 121_200),
        ("119", secs(999), 120_190),
        ("60", secs(61), 61_000),
    ] {
        let sandbox = Sandbox::enter();
        for _ in 0..1_000 {
            call(hint, deadline).await.unwrap_err();
        }
        let mut waits: Vec<_> = sandbox.waits().iter().map(Duration::as_millis).collect();
        waits.sort();
        assert!(
            waits[0] >= 1_000 * hint.parse::<u128>().unwrap()
                && (most - 20..=most).contains(&waits[999])
        );
        assert!(
            waits.chunk_by(u128::eq).all(|together| together.len() < 10),
            "{hint}"
        );
    }
}
