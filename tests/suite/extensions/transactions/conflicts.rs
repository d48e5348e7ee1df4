//! Conflicts, beside the guards and the other options.

use std::io::{self, ErrorKind};

use retry_runtime::events::Reason;
use retry_runtime::http::HttpError;
use retry_runtime::on::{ConflictError, ConnectionError, Transient};
use retry_runtime::{
    Breaker, BreakerConfig, BreakerState, Budget, BudgetConfig, ErrorClass, Verdict, stats,
};
use support::*;

/// The breaker opens on one failure, and the budget grants nothing.
fn strict_guards() -> Sandbox {
    let sandbox = Sandbox::enter();
    Breaker::named("db").configure(BreakerConfig::new().failures(1));
    Budget::named("db").configure(BudgetConfig::new().ratio(0.0).min_calls(0));
    sandbox
}

#[test]
fn it_is_part_of_transient_whose_answer_stays_retry() {
    let deadlock = io::Error::from(ErrorKind::Deadlock);
    let answers = [
        ConflictError::classify,
        Transient::classify,
        ConnectionError::classify,
    ]
    .map(|class| class(&deadlock));
    assert_eq!(
        answers,
        [Some(Verdict::Conflict), Some(Verdict::Retry), None]
    );
    for kind in [
        ErrorKind::WouldBlock,
        ErrorKind::ResourceBusy,
        ErrorKind::TimedOut,
    ] {
        assert_eq!(ConflictError::classify(&io::Error::from(kind)), None);
    }
}

#[also_as_block]
#[both]
async fn however_it_is_asked_for_it_is_an_answer_and_costs_no_budget() {
    macro_rules! check {
        ($kind:ident, $($options:tt)*) => {{
            #[retry(max = 9, breaker = "db", budget = "db", $($options)*)]
            async fn update() -> anyhow::Result<()> {
                Err(anyhow::Error::from(io::Error::from(ErrorKind::$kind)).context("while updating"))
            }
            let sandbox = strict_guards();
            update().await.unwrap_err();
            assert_eq!((sandbox.waits().len(), reasons(&sandbox)), (9, vec![Reason::Exhausted]), stringify!($($options)*));
            assert_eq!((stats::snapshot().budgets[0].refused, Breaker::named("db").state()), (0, BreakerState::Closed));
        }};
    }
    check!(Deadlock,);
    check!(Deadlock, on = Transient);
    check!(Deadlock, on = ConflictError);
    check!(Deadlock, on = ErrorKind::Deadlock);
    check!(Deadlock, when = |_| true);
    check!(Deadlock, when = |_| Verdict::RetryAfter(secs(1)));
    check!(Other, when = |_| Verdict::Conflict);
    check!(TimedOut, on = Transient, when = |_| Verdict::Conflict);
}

#[also_as_block]
#[test]
fn a_version_check_that_lost_still_heeds_the_servers_hint() {
    #[retry(max = 1, jitter = "none", breaker = "db", budget = "db", when = |_| Verdict::Conflict)]
    fn put() -> anyhow::Result<()> {
        Err(HttpError::new(409).retry_after("7").into())
    }
    let sandbox = strict_guards();
    put().unwrap_err();
    assert_eq!(
        (sandbox.waits(), Breaker::named("db").state()),
        (vec![secs(7)], BreakerState::Closed)
    );
}

#[also_as_block]
#[test]
fn it_closes_a_half_open_breaker_and_except_rules_it_out() {
    #[retry(breaker = "db", on = Transient, except = ConflictError)]
    fn update(kind: ErrorKind) -> io::Result<()> {
        Err(kind.into())
    }
    let sandbox = strict_guards();
    update(ErrorKind::TimedOut).unwrap_err();
    sandbox.advance(secs(30));
    update(ErrorKind::Deadlock).unwrap_err();
    assert_eq!(reasons(&sandbox), [Reason::BreakerOpen, Reason::Permanent]);
    assert_eq!(Breaker::named("db").state(), BreakerState::Closed);
}

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn our_own_timeout_is_never_a_conflict() {
    #[retry(timeout = "1s", breaker = "db", when = |_| Verdict::Conflict)]
    async fn hang() -> io::Result<()> {
        std::future::pending().await
    }
    let sandbox = strict_guards();
    hang().await.unwrap_err();
    assert_eq!(reasons(&sandbox), [Reason::BreakerOpen]);
}
