//! `retry_ok`, a backoff of one's own, and options that take an `Option` or a name.

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use retry_runtime::events::{Event, Reason};
use retry_runtime::{
    Breaker, BreakerConfig, BreakerState, Budget, BudgetConfig, Policy, Verdict, overrides,
};
use support::*;

#[also_as_block]
#[both]
async fn retry_ok_judges_values_before_until_and_may_carry_a_hint() {
    #[retry(
        base = "1s",
        jitter = "none",
        retry_ok = |status| if *status == 429 { Verdict::RetryAfter(secs(9)) } else { (*status == 503).into() },
        until = |status| { assert!(*status < 429); *status != 202 },
        fallback = |_| Ok(0),
        keep(statuses)
    )]
    async fn get(statuses: &mut Vec<u16>) -> io::Result<u16> {
        Ok(statuses.remove(0))
    }
    let sandbox = Sandbox::enter();
    assert_eq!(
        (
            get(&mut vec![429, 202, 503, 404]).await.unwrap(),
            sandbox.waits()
        ),
        (404, [9, 2, 4].map(secs).into())
    );
    assert_eq!(get(&mut vec![503; 4]).await.unwrap(), 503);
    assert_eq!(reasons(&sandbox), [Reason::Success, Reason::Exhausted]);
}

#[also_as_block]
#[both]
async fn a_retried_value_counts_for_the_guards_and_for_nesting_as_an_error_would() {
    #[retry(max = 9, breaker = "api", budget = "api", retry_ok = |verdict| *verdict)]
    async fn get(verdict: Verdict) -> io::Result<Verdict> {
        Ok(verdict)
    }
    #[retry(nested = "inner", retry_ok = |_| true)]
    async fn around() -> io::Result<Verdict> {
        get(Verdict::Retry).await
    }
    let sandbox = Sandbox::enter();
    Breaker::named("api").configure(BreakerConfig::new().failures(3));
    Budget::named("api").configure(BudgetConfig::new().ratio(0.0).min_calls(0));
    for verdict in [
        Verdict::Stop,
        Verdict::Conflict,
        Verdict::Retry,
        Verdict::Retry,
    ] {
        assert_eq!(get(verdict).await.unwrap(), verdict);
    }
    around().await.unwrap();
    let expected = [
        Reason::Success,
        Reason::Exhausted,
        Reason::Budget,
        Reason::Budget,
        Reason::BreakerOpen,
        Reason::Nested,
    ];
    assert_eq!(reasons(&sandbox), expected);
}

#[also_as_block]
#[both]
async fn a_closure_gives_the_waits_and_is_only_asked_for_a_retry_that_max_allows() {
    #[retry(name = "table", max = 3, backoff = |retry| table[retry as usize], until = |_| false)]
    async fn exact(table: &[Duration; 3], flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    #[retry(max = max, cap = "10s", jitter = "equal", backoff = |retry| secs(8) * (retry + 1))]
    async fn capped(max: u32) -> Option<()> {
        None
    }
    let (sandbox, table) = (Sandbox::enter(), [secs(5), secs(90), Duration::MAX]);
    exact(&table, &Flaky::failing(2)).await.unwrap_err();
    assert_eq!(sandbox.waits(), [5, 90, 30 * 86_400].map(secs));

    let sandbox = Sandbox::enter();
    capped(20).await;
    assert!(
        sandbox.waits()[1..]
            .iter()
            .all(|wait| (secs(5)..secs(10)).contains(wait))
    );

    let sandbox = Sandbox::enter();
    overrides::set("table", "base = 1s").unwrap();
    exact(&table, &Flaky::dead()).await.unwrap_err();
    assert_eq!(
        sandbox.waits(),
        [1, 2, 4].map(secs),
        "an override of the waits takes the closure's place"
    );
}

#[test]
fn a_closure_starts_over_with_reset_after_and_yields_to_a_longer_hint() {
    let (sandbox, flaky) = (Sandbox::enter(), Flaky::failing(4));
    let when = |_: &io::Error| Verdict::RetryAfter(secs(if flaky.runs() == 4 { 99 } else { 0 }));
    let result = retrying!(
        reset_after = "1m",
        worker = false,
        backoff = |retry| secs(retry.into()),
        when = when,
        || {
            sandbox.advance(secs(if flaky.runs() == 2 { 60 } else { 0 }));
            flaky.call()
        }
    );
    assert_eq!(
        (result.unwrap(), sandbox.waits()),
        (5, [0, 1, 0, 99].map(secs).into())
    );
}

#[test]
fn max_attempts_follows_an_override() {
    let (_sandbox, mut seen) = (Sandbox::enter(), Vec::new());
    let mut note = |info: &retry_runtime::RetryInfo| {
        seen.push((info.attempt(), info.max_attempts()));
        overrides::set("counted", "max = 2").unwrap();
    };
    retrying!(
        name = "counted",
        max = 5,
        on_retry = |_, info| note(info),
        || None::<()>
    );
    assert_eq!(seen, [(1, Some(6)), (2, Some(3))]);
}

#[test]
fn a_guard_is_a_name_a_handle_behind_any_pointer_or_an_option_of_either() {
    const DB: &str = "db";
    static LAZY: LazyLock<Breaker> = LazyLock::new(|| Breaker::named(DB));
    struct Wrapper(Breaker);
    impl From<&Wrapper> for Breaker {
        fn from(wrapper: &Wrapper) -> Self {
            wrapper.0.clone()
        }
    }
    macro_rules! is_refused {
        ($($breaker:expr),*) => { [$(retrying!(breaker = $breaker, key = 1, || Some(())).is_none()),*] };
    }
    let (_sandbox, handle) = (Sandbox::enter(), Breaker::named(DB));
    handle.force_open();
    let (shared, wrapper, some, none) = (
        Arc::new(handle.clone()),
        Wrapper(handle.clone()),
        Some(handle),
        None::<Breaker>,
    );
    let refused = is_refused!(
        DB,
        [DB][0],
        Some(DB),
        LAZY,
        shared,
        (&wrapper).into(),
        some,
        &some,
        some.as_ref()
    );
    assert_eq!(
        (refused, is_refused!(none, none.as_ref(), None::<&str>)),
        ([true; 9], [false; 3])
    );

    assert_eq!(
        is_refused!(
            std::borrow::Borrow::borrow(&shared),
            Arc::new((&wrapper).into())
        ),
        [true; 2]
    );

    Budget::named(DB).configure(BudgetConfig::new().ratio(0.0).min_calls(0));
    let runs = |budget: Option<&'static str>, flaky: Flaky| {
        (retrying!(budget = budget, || flaky.call()), flaky.runs()).1
    };
    assert_eq!(
        [Some(DB), Some("other"), None].map(|budget| runs(budget, Flaky::dead())),
        [1, 4, 4]
    );
}

#[test]
fn outside_a_sandbox_one_site_keeps_its_names_apart() {
    let call = |name: &'static str| {
        retrying!(max = 9, base = "0s", breaker = name, || (name
            == "values: up")
            .then_some(()))
    };
    assert_eq!(
        ["values: up", "values: down", "values: up"].map(call),
        [Some(()), None, Some(())]
    );
    assert_eq!(Breaker::named("values: down").state(), BreakerState::Open);
}

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn none_is_as_if_the_timeout_or_the_deadline_were_not_written() {
    #[retry(policy = policy, timeout = timeout, deadline = deadline)]
    async fn slow(
        policy: Policy,
        timeout: Option<Duration>,
        deadline: Option<Duration>,
    ) -> Option<()> {
        tokio::time::sleep(secs(10)).await;
        None
    }
    let policy = Policy::new().base(secs(0));
    let cases = [
        (policy, None, None, 40),
        (policy, Some(1), None, 4),
        (policy, None, Some(15), 20),
        (policy.deadline(secs(5)), None, None, 10),
    ];
    for (policy, timeout, deadline, elapsed) in cases {
        let sandbox = Sandbox::with_executor_clock();
        slow(policy, timeout.map(secs), deadline.map(secs)).await;
        assert_eq!(sandbox.elapsed(), secs(elapsed));
    }
}

#[also_as_block]
#[both]
async fn a_name_may_be_any_static_str() {
    struct Job(&'static str);
    impl Job {
        const KIND: &str = "jobs::any";

        #[retry(name = self.0)]
        async fn run(&self) -> Option<()> {
            None
        }

        #[retry(max = 0, name = Self::KIND)]
        async fn any() -> Option<()> {
            None
        }
    }
    let sandbox = Sandbox::enter();
    overrides::set("jobs::mail", "max = 0").unwrap();
    assert_eq!(
        [
            Job("jobs::mail").run().await,
            Job("jobs::sync").run().await,
            Job::any().await
        ],
        [None; 3]
    );
    let end = |event| {
        if let Event::End { name, attempts, .. } = event {
            Some((name, attempts))
        } else {
            None
        }
    };
    assert!(sandbox.events().into_iter().filter_map(end).eq([
        ("jobs::mail", 1),
        ("jobs::sync", 4),
        ("jobs::any", 1)
    ]));
}
