//! `attempt.committing()`.

use std::future::pending;
use std::io;
use std::io::ErrorKind::{self, AlreadyExists, ConnectionReset, Deadlock};

use retry_runtime::events::Reason::{
    self, Cancelled, Committed, Exhausted, InDoubt, Nested, Permanent, Success,
};
use retry_runtime::on::{ConflictError, Transient};
use retry_runtime::{Breaker, BreakerConfig, BreakerState, Verdict};
use support::*;

#[derive(Clone, Copy)]
enum Fails {
    Before(ErrorKind),
    AtCommit(ErrorKind),
}
use Fails::{AtCommit, Before};

/// One attempt of a transaction. It succeeds once the script has run out.
fn run(script: &[Fails], attempt: retry_runtime::Attempt<'_>) -> io::Result<&'static str> {
    let step = script.get(attempt.number() as usize - 1);
    if let Some(Before(kind)) = step {
        return Err((*kind).into());
    }
    let commit = attempt.committing();
    let Some(AtCommit(kind)) = step else {
        commit.done();
        return Ok("paid");
    };
    let error = io::Error::from(*kind);
    commit.failed(&error);
    Err(error)
}

#[also_as_block]
#[both]
async fn after_it_only_a_conflict_or_a_refusal_is_retried_and_no_fallback_runs() {
    #[retry(max = 2, on = Transient, attempt = attempt, fallback = |_| Ok("fallback"))]
    async fn pay(script: &[Fails]) -> io::Result<&'static str> {
        run(script, attempt)
    }
    let cases: [(&[Fails], _, Reason, usize); 9] = [
        (&[], Ok("paid"), Success, 0),
        (
            &[AtCommit(ConnectionReset)],
            Err(ConnectionReset),
            InDoubt,
            0,
        ),
        (&[AtCommit(AlreadyExists)], Err(AlreadyExists), InDoubt, 0),
        (&[Before(AlreadyExists)], Err(AlreadyExists), Permanent, 0),
        (
            &[AtCommit(ErrorKind::ConnectionRefused)],
            Ok("paid"),
            Success,
            1,
        ),
        (
            &[AtCommit(Deadlock), Before(ConnectionReset)],
            Ok("paid"),
            Success,
            2,
        ),
        (&[AtCommit(Deadlock); 3], Ok("fallback"), Exhausted, 2),
        (&[Before(ConnectionReset); 3], Ok("fallback"), Exhausted, 2),
        (
            &[
                AtCommit(Deadlock),
                Before(Deadlock),
                AtCommit(ConnectionReset),
            ],
            Err(ConnectionReset),
            InDoubt,
            2,
        ),
    ];
    for (script, result, reason, waits) in cases {
        let sandbox = Sandbox::enter();
        assert_eq!(pay(script).await.map_err(|error| error.kind()), result);
        assert_eq!(
            (reasons(&sandbox), sandbox.waits().len()),
            (vec![reason], waits)
        );
    }
}

#[also_as_block]
#[both]
async fn a_commit_in_doubt_counts_against_the_breaker_and_costs_no_budget() {
    #[retry(attempt = attempt, breaker = "db", budget = "db", fallback = |_| Ok("fallback"))]
    async fn pay() -> io::Result<&'static str> {
        run(&[AtCommit(ConnectionReset)], attempt)
    }
    let sandbox = Sandbox::enter();
    Breaker::named("db").configure(BreakerConfig::new().failures(1));
    pay().await.unwrap_err();
    assert_eq!(
        (reasons(&sandbox), Breaker::named("db").state()),
        (vec![InDoubt], BreakerState::Open)
    );
    assert_eq!(retry_runtime::stats::snapshot().budgets[0].granted, 0);
}

#[also_as_block]
#[both]
async fn it_also_stops_an_option_a_value_that_until_rejects_and_a_hint() {
    #[retry(attempt = attempt)]
    async fn none() -> Option<()> {
        _ = attempt.committing();
        None
    }
    #[retry(attempt = attempt, until = |_| false)]
    async fn rejected() -> io::Result<&'static str> {
        run(&[], attempt)
    }
    #[retry(attempt = attempt, when = |_| Verdict::RetryAfter(secs(1)))]
    async fn hinted() -> io::Result<&'static str> {
        run(&[AtCommit(ConnectionReset)], attempt)
    }
    let sandbox = Sandbox::enter();
    assert!(none().await.is_none() && rejected().await.is_err() && hinted().await.is_err());
    assert_eq!(reasons(&sandbox), [InDoubt, Committed, InDoubt]);
}

#[also_as_block]
#[test]
fn it_may_begin_on_one_thread_and_end_on_another() {
    #[retry(attempt = attempt, keep(errors))]
    fn save(errors: &mut Vec<&'static str>) -> Result<(), &'static str> {
        let (commit, error) = (attempt.committing(), errors.remove(0));
        std::thread::spawn(move || {
            if error == "stale" {
                commit.refused()
            } else {
                commit.in_doubt()
            }
        })
        .join()
        .unwrap();
        Err(error)
    }
    let sandbox = Sandbox::enter();
    assert_eq!(
        (
            save(&mut vec!["stale", "lost", "unused"]),
            reasons(&sandbox)
        ),
        (Err("lost"), vec![InDoubt])
    );
}

#[also_as_block]
#[both]
async fn one_that_nobody_ends_is_in_doubt_after_any_error_wherever_it_was_begun() {
    fn store(commits: &Flaky, attempt: retry_runtime::Attempt<'_>) -> io::Result<u32> {
        _ = attempt.committing();
        commits.call()
    }
    #[retry(attempt = attempt)]
    async fn pay(commits: &Flaky, later_error: ErrorKind) -> io::Result<()> {
        if commits.runs() > 9 {
            return Ok(());
        }
        store(commits, attempt)?;
        Err(later_error.into())
    }
    for later_error in [ErrorKind::ConnectionRefused, Deadlock] {
        let (sandbox, commits) = (Sandbox::enter(), Flaky::failing(0));
        pay(&commits, later_error).await.unwrap_err();
        assert_eq!((commits.runs(), reasons(&sandbox)), (1, vec![InDoubt]));
    }
}

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn a_timeout_is_in_doubt_only_after_it() {
    #[retry(timeout = "1s", attempt = attempt, when = |_| Verdict::Conflict, fallback = |_| Ok(()))]
    async fn hang() -> io::Result<()> {
        if attempt.number() == 2 {
            _ = attempt.committing();
        }
        pending().await
    }
    let sandbox = Sandbox::with_executor_clock();
    assert_eq!(hang().await.unwrap_err().kind(), ErrorKind::TimedOut);
    assert_eq!(
        (reasons(&sandbox), sandbox.waits().len()),
        (vec![InDoubt], 1)
    );
}

#[also_as_block]
#[both]
async fn an_enclosing_call_stops_too() {
    #[retry(max = 0, attempt = attempt, on = Transient)]
    async fn pay(step: Fails) -> io::Result<&'static str> {
        run(&[step], attempt)
    }
    #[retry(max = 0, attempt = attempt, on = ConflictError)]
    async fn pay_with_narrow_filter(step: Fails) -> io::Result<&'static str> {
        run(&[step], attempt)
    }
    #[retry(max = 0, deadline = "1h")]
    async fn between(step: Fails) -> io::Result<&'static str> {
        pay(step).await
    }
    macro_rules! ends {
        ($inner:ident($step:expr), $($options:tt)*) => {{
            #[retry(max = 1, $($options)*)]
            async fn checkout() -> io::Result<&'static str> {
                $inner($step).await
            }
            let sandbox = Sandbox::enter();
            checkout().await.unwrap_err();
            (*reasons(&sandbox).last().unwrap(), sandbox.waits().len())
        }};
    }
    const LOST: Fails = AtCommit(ConnectionReset);
    assert_eq!(
        ends!(pay(LOST), nested = "outer", fallback = |_| Ok("fallback")),
        (InDoubt, 0)
    );
    assert_eq!(
        ends!(pay(LOST), nested = "inner", fallback = |_| Ok("fallback")),
        (InDoubt, 0)
    );
    assert_eq!(ends!(between(LOST), nested = "outer"), (InDoubt, 0));
    assert_eq!(
        ends!(pay_with_narrow_filter(LOST), nested = "outer"),
        (InDoubt, 0)
    );
    assert_eq!(ends!(pay(LOST),), (InDoubt, 0));
    assert_eq!(
        ends!(pay(AtCommit(Deadlock)), nested = "outer"),
        (Exhausted, 1)
    );
    assert_eq!(
        ends!(pay(AtCommit(Deadlock)), nested = "inner"),
        (Nested, 0)
    );
    assert_eq!(
        ends!(pay(Before(ConnectionReset)), nested = "outer"),
        (Exhausted, 1)
    );
}

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn so_does_one_that_cuts_a_commit_off() {
    #[retry(attempt = attempt)]
    async fn pay(reaches_commit: bool) -> io::Result<()> {
        if reaches_commit {
            _ = attempt.committing();
        }
        pending().await
    }
    #[retry(max = 1, timeout = "1s", nested = "outer")]
    async fn by_our_timeout(reaches_commit: bool) -> io::Result<()> {
        pay(reaches_commit).await
    }
    #[retry(max = 1, nested = "inner")]
    async fn by_tokios(reaches_commit: bool) -> io::Result<()> {
        tokio::time::timeout(secs(1), pay(reaches_commit)).await?
    }
    for (reaches_commit, expected) in [
        (true, vec![InDoubt, InDoubt]),
        (false, vec![Cancelled, Cancelled, Exhausted]),
    ] {
        let sandbox = Sandbox::with_executor_clock();
        assert!(
            by_our_timeout(reaches_commit).await.is_err()
                && by_tokios(reaches_commit).await.is_err()
        );
        assert_eq!(reasons(&sandbox), expected.repeat(2));
    }
}

#[also_as_block]
#[both]
async fn a_helper_that_is_called_after_it_does_not_repeat_the_write_either() {
    #[retry(fallback = |_| Ok(0))]
    async fn helper(service: &Flaky) -> io::Result<u32> {
        service.call().or(Err(ConnectionReset.into()))
    }
    #[retry(attempt = attempt, nested = "inner")]
    async fn pay(reads: &Flaky, writes: &Flaky) -> io::Result<u32> {
        helper(reads).await?;
        _ = attempt.committing();
        helper(writes).await
    }
    let (sandbox, reads, writes) = (Sandbox::enter(), Flaky::failing(1), Flaky::dead());
    pay(&reads, &writes).await.unwrap_err();
    assert_eq!(
        (reads.runs(), writes.runs(), reasons(&sandbox)),
        (2, 1, vec![Success, InDoubt, InDoubt])
    );
    assert_eq!(
        helper(&Flaky::failing(1)).await.unwrap(),
        2,
        "the mark has ended with the attempt"
    );
}

#[also_as_block]
#[tokio::test]
async fn the_mark_lasts_across_awaits_and_no_sibling_sees_it() {
    #[retry]
    async fn helper(service: &Flaky) -> io::Result<u32> {
        tokio::task::yield_now().await;
        service.call().or(Err(ConnectionReset.into()))
    }
    #[retry(attempt = attempt)]
    async fn pay(service: &Flaky) -> io::Result<u32> {
        _ = attempt.committing();
        helper(service).await
    }
    let (_sandbox, [own, siblings]) = (Sandbox::enter(), [(); 2].map(|()| Flaky::failing(1)));
    let (paid, other) = tokio::join!(pay(&own), helper(&siblings));
    assert!(paid.is_err() && other.is_ok());
}

#[both]
async fn a_last_attempt_counts_for_the_guards_and_nothing_brings_another() {
    let (sandbox, flaky) = (Sandbox::enter(), Flaky::dead());
    retry_runtime::overrides::set("*", "max = 9").unwrap();
    let call = retrying!(max = "forever", breaker = "db", async |attempt| {
        if attempt.number() == 2 {
            attempt.make_last();
        }
        flaky.call()
    });
    assert_eq!(
        (call.await.unwrap_err().to_string(), reasons(&sandbox)),
        ("2".into(), vec![Reason::Exhausted])
    );
    assert_eq!(
        retry_runtime::stats::snapshot().breakers[0].failures_in_a_row,
        2
    );
}
