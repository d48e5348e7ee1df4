//! `max = "forever"`, `reset_after` and `long_hint`.

use std::io::{self, ErrorKind};
use std::time::Duration;

use retry_runtime::chaos::{self, Fault};
use retry_runtime::events::{Event, Reason};
use retry_runtime::http::HttpError;
use retry_runtime::on::Transient;
use retry_runtime::{Breaker, BreakerConfig, Budget, BudgetConfig, Policy, overrides};
use support::*;

fn seconds(sandbox: &Sandbox) -> Vec<u64> {
    sandbox.waits().iter().map(Duration::as_secs).collect()
}

#[also_as_block]
#[both]
async fn it_outlasts_any_count_and_its_waits_saturate() {
    #[retry(max = "forever", base = "1s", cap = "30d", jitter = "none", on_retry = |_, info| assert_eq!(info.max_attempts(), None))]
    async fn connect(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    let sandbox = Sandbox::enter();
    assert_eq!(connect(&Flaky::failing(300)).await.unwrap(), 301);
    assert_eq!(sandbox.waits().last(), Some(&secs(30 * 86_400)));
    assert!(matches!(
        sandbox.events()[0],
        Event::Retry {
            max_attempts: u32::MAX,
            ..
        }
    ));
}

#[test]
fn as_text_it_differs_from_the_largest_count() {
    let policy = Policy::new().forever().reset_after(secs(90));
    assert_eq!(
        policy.to_string(),
        r#"max = "forever", base = "100ms", jitter = "full", reset_after = "90s""#
    );
    assert_eq!(
        [
            policy.to_string().parse(),
            "MAX = Forever, reset_after = 1m30s".parse()
        ],
        [Ok(policy), Ok(policy)]
    );
    assert_ne!(Policy::new().forever(), Policy::new().max(u32::MAX));
    let stored: retry_runtime::Settings =
        toml::from_str(include_str!("../../../stored/forever.toml")).unwrap();
    let (_sandbox, flaky) = (Sandbox::enter(), Flaky::failing(99));
    stored.apply();
    assert_eq!(
        retrying!(name = "app::consume", || flaky.call()).unwrap(),
        100
    );
}

#[also_as_block]
#[both]
async fn a_permanent_error_a_deadline_and_nesting_still_end_it() {
    #[retry(max = "forever", on = Transient, deadline = deadline, breaker = "db")]
    async fn connect(kind: ErrorKind, deadline: Option<Duration>) -> io::Result<()> {
        Err(kind.into())
    }
    #[retry(max = 0, nested = "outer")]
    async fn around() -> io::Result<()> {
        connect(ErrorKind::TimedOut, None).await
    }
    let sandbox = Sandbox::enter();
    connect(ErrorKind::NotFound, None).await.unwrap_err();
    connect(ErrorKind::TimedOut, Some(ms(1))).await.unwrap_err();
    around().await.unwrap_err();
    Breaker::named("db").force_open();
    connect(ErrorKind::TimedOut, Some(secs(29)))
        .await
        .unwrap_err();
    around().await.unwrap_err();
    let (inner, refused, outer) = (Reason::Nested, Reason::Rejected, Reason::Exhausted);
    assert_eq!(
        reasons(&sandbox),
        [
            Reason::Permanent,
            Reason::Deadline,
            inner,
            outer,
            refused,
            refused,
            outer
        ]
    );
    assert!(sandbox.elapsed() < secs(1));
}

#[also_as_block]
#[both]
async fn it_waits_for_an_open_breaker_and_uses_no_attempt_for_that() {
    #[retry(max = "forever", base = "1s", backoff = "constant", jitter = "none", breaker = "db", attempt = attempt, fallback = |_| Ok(0))]
    async fn connect(flaky: &Flaky) -> io::Result<u32> {
        flaky.call().map(|_| attempt.number())
    }
    let sandbox = Sandbox::enter();
    Breaker::named("db").configure(BreakerConfig::new().failures(2).cooldown(secs(30)));
    assert_eq!(connect(&Flaky::failing(3)).await.unwrap(), 4);
    assert_eq!(
        (seconds(&sandbox), sandbox.elapsed()),
        (vec![1; 3], secs(61))
    );
    assert!(
        matches!(sandbox.events().pop(), Some(Event::End { attempts: 4, waited, .. }) if waited == secs(3))
    );
}

#[tokio::test(start_paused = true)]
async fn a_crowd_resumes_soon_after_one_probe_or_a_reset() {
    #[retry(max = "forever", breaker = "db")]
    async fn connect(service: &Flaky) -> io::Result<u32> {
        tokio::time::sleep(ms(20)).await;
        service.call()
    }
    let (sandbox, service) = (Sandbox::with_executor_clock(), Flaky::failing(100));
    Breaker::named("db").configure(BreakerConfig::new().cooldown(secs(30)));
    futures::future::join_all((0..100).map(|_| connect(&service))).await;
    assert!(service.runs() == 200 && (secs(30)..secs(33)).contains(&sandbox.elapsed()));

    let (breaker, start) = (Breaker::named("db"), sandbox.elapsed());
    breaker.force_open();
    let lift = async { (tokio::time::sleep(secs(100)).await, breaker.reset()) };
    assert!(
        tokio::join!(connect(&service), lift).0.is_ok() && sandbox.elapsed() - start < secs(102)
    );
}

#[also_as_block]
#[both]
async fn it_waits_cap_on_an_empty_budget() {
    #[retry(max = "forever", base = "1s", cap = "20s", jitter = "none", budget = "db", deadline = deadline)]
    async fn connect(flaky: &Flaky, deadline: Option<Duration>) -> io::Result<u32> {
        flaky.call()
    }
    let sandbox = Sandbox::enter();
    Budget::named("db").configure(BudgetConfig::new().ratio(1.0).min_calls(0));
    connect(&Flaky::failing(3), None).await.unwrap();
    Budget::named("db").configure(BudgetConfig::new().ratio(0.0).min_calls(0));
    connect(&Flaky::dead(), Some(secs(19))).await.unwrap_err();
    assert_eq!(
        (seconds(&sandbox), reasons(&sandbox)),
        (vec![1, 20, 20], vec![Reason::Success, Reason::Deadline])
    );
}

#[test]
fn only_an_override_of_its_exact_name_ends_it() {
    #[retry(
        name = "app::consume",
        max = "forever",
        base = "1s",
        cap = "9s",
        jitter = "none"
    )]
    fn consume(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    let cases: [(_, _, &[u64]); 5] = [
        ("app::*", "max = 0", &[9, 9, 9]),
        ("*", "attempts = 1, cap = 1m", &[60, 60, 60]),
        ("app::*", "max = 1, base = 2s", &[2, 4, 8]),
        ("app::consume", "max = 1", &[1]),
        ("app::consume", "base = 3s", &[3, 6, 9]),
    ];
    for (name, text, waits) in cases {
        let sandbox = Sandbox::enter();
        overrides::set(name, text).unwrap();
        assert_eq!(
            (consume(&Flaky::failing(3)).is_ok(), &seconds(&sandbox)[..]),
            (waits.len() == 3, waits),
            "{text}"
        );
    }
    let refusal = |name, text| overrides::set(name, text).unwrap_err().to_string();
    assert!(refusal("app::*", "max = forever").contains("give the function's exact name"));
    assert!(refusal("app::consume", "reset_after = 1m").contains("give it through `policy"));
    assert!(refusal("app::consume", "attempts = forever").contains(r#"write `max = "forever"`"#));
}

#[also_as_block]
#[test]
fn a_long_hint_is_clamped_if_that_is_written_or_it_runs_for_ever() {
    macro_rules! waits {
        ($($options:tt)*) => {{
            #[retry(jitter = "none", max_hint = "1m", attempt = attempt, $($options)*)]
            fn get() -> Result<(), HttpError> {
                if attempt.number() == 1 { Err(HttpError::new(503).retry_after("9".repeat(30))) } else { Ok(()) }
            }
            let sandbox = Sandbox::enter();
            (get().is_ok(), seconds(&sandbox))
        }};
    }
    assert_eq!(
        [waits!(long_hint = "clamp"), waits!(max = "forever")],
        [(true, vec![60]), (true, vec![60])]
    );
    assert_eq!(
        [waits!(max = 1), waits!(max = "forever", long_hint = "fail")],
        [(false, vec![]), (false, vec![])]
    );
}

#[also_as_block]
#[both]
async fn the_count_and_the_waits_start_over_after_a_long_attempt_but_never_after_a_timeout() {
    #[retry(max = 3, base = "1s", jitter = "none", reset_after = "1m", worker = false, attempt = attempt, keep(keys))]
    async fn consume(
        sandbox: &Sandbox,
        lengths: &[u64],
        kind: ErrorKind,
        keys: &mut Vec<String>,
    ) -> io::Result<()> {
        keys.push(attempt.idempotency_key().to_owned());
        sandbox.advance(secs(
            lengths
                .get(attempt.number() as usize - 1)
                .copied()
                .unwrap_or(0),
        ));
        Err(kind.into())
    }
    let cases: [(&[u64], _, &[u64]); 5] = [
        (&[0, 0, 60], ErrorKind::ConnectionReset, &[1, 2, 1, 2, 4]),
        (
            &[60, 0, 0, 60],
            ErrorKind::ConnectionReset,
            &[1, 2, 4, 1, 2, 4],
        ),
        (&[59; 4], ErrorKind::ConnectionReset, &[1, 2, 4]),
        (&[60; 4], ErrorKind::TimedOut, &[1, 2, 4]),
        (&[60; 4], ErrorKind::WouldBlock, &[1, 2, 4]),
    ];
    for (lengths, kind, waits) in cases {
        let (sandbox, mut keys) = (Sandbox::enter(), Vec::new());
        consume(&sandbox, lengths, kind, &mut keys)
            .await
            .unwrap_err();
        assert_eq!(seconds(&sandbox), waits, "{lengths:?}, {kind}");
        assert!(keys.len() == waits.len() + 1 && keys.iter().all(|key| *key == keys[0]));
    }
}

#[tokio::test]
async fn our_timeout_a_wait_for_the_breaker_and_a_poll_are_no_healthy_spell_and_the_deadline_stays()
{
    let policy = Policy::new()
        .base(secs(1))
        .jitter(retry_runtime::Jitter::None)
        .reset_after(secs(10));
    let sandbox = Sandbox::enter();
    let _slow = chaos::inject("slow", Fault::latency(secs(99)));
    retry_runtime::retrying!(
        name = "slow",
        policy = policy,
        timeout = "20s",
        async || Some(())
    )
    .await;
    assert_eq!(seconds(&sandbox), [1, 2, 4]);

    let (sandbox, flaky) = (Sandbox::enter(), Flaky::failing(3));
    Breaker::named("db").configure(BreakerConfig::new().failures(1));
    retrying!(policy = policy.forever(), breaker = "db", || flaky.call()).unwrap();
    retrying!(policy = policy, until = |_| false, || (
        sandbox.advance(secs(20)),
        Some(())
    )
        .1);
    retrying!(policy = policy, deadline = "50s", || (
        sandbox.advance(secs(20)),
        None::<()>
    )
        .1);
    assert_eq!(seconds(&sandbox), [1, 2, 4, 1, 2, 4, 1, 1]);
}

#[test]
fn the_off_switch_never_shortens_a_wait_of_its_own() {
    let (sandbox, flaky) = (Sandbox::enter(), Flaky::failing(2));
    overrides::set("*", "max = 0").unwrap();
    retrying!(
        max = "forever",
        backoff = |retry| secs([1, 300][retry as usize]),
        || flaky.call()
    )
    .unwrap();
    assert_eq!(seconds(&sandbox), [30, 300]);
}
