//! `fallback`, and the order of the reasons to stop.

use std::io;

use retry_runtime::events::Reason;
use retry_runtime::http::HttpError;
use retry_runtime::{Breaker, BreakerConfig, Budget, BudgetConfig};
use support::*;

#[also_as_block]
#[both]
async fn it_covers_every_failure_but_a_permanent_error() {
    #[retry(max = 1, breaker = "api", fallback = |error| Ok(format!("{cached} after {error}")))]
    async fn get(status: u16, cached: String) -> io::Result<String> {
        if status == 200 {
            Ok("fresh".into())
        } else {
            Err(HttpError::new(status).into())
        }
    }
    let _sandbox = Sandbox::enter();
    assert_eq!(get(200, "old".into()).await.unwrap(), "fresh");
    assert_eq!(
        get(503, "old".into()).await.unwrap(),
        "old after HTTP status 503"
    );
    assert!(get(404, "old".into()).await.is_err());
    Breaker::named("api").force_open();
    assert_eq!(
        get(200, "old".into()).await.unwrap(),
        "old after circuit breaker `api` is open"
    );
}

#[also_as_block]
#[both]
async fn it_may_be_a_path_fail_itself_or_serve_an_option() {
    fn wrap(error: String) -> Result<u8, String> {
        Err(format!("gave up: {error}"))
    }
    #[retry(until_error = |last| format!("{last:?}"), fallback = wrap, until = |value| *value > 0)]
    async fn call(answer: &Result<u8, String>) -> Result<u8, String> {
        answer.clone()
    }
    #[retry(fallback = |_| Some(0))]
    async fn find() -> Option<u8> {
        None
    }
    let _sandbox = Sandbox::enter();
    assert_eq!(call(&Err("down".into())).await, Err("gave up: down".into()));
    assert_eq!(call(&Ok(0)).await, Err("gave up: 0".into()));
    assert_eq!(find().await, Some(0));
}

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn it_may_be_async() {
    struct Client {
        replica: Flaky,
    }
    impl Client {
        async fn read_replica(&self) -> io::Result<u32> {
            tokio::task::yield_now().await;
            self.replica.call()
        }
        #[retry(fallback = async |error| Ok(self.read_replica().await.map_err(|_| error)? + 10))]
        async fn by_closure(&self) -> io::Result<u32> {
            Flaky::dead().call()
        }
        #[retry(fallback = |_| async move { self.read_replica().await })]
        async fn by_block(&self) -> io::Result<u32> {
            Flaky::dead().call()
        }
    }
    let client = Client {
        replica: Flaky::failing(1),
    };
    assert!(assert_send(client.by_closure()).await.is_err());
    assert_eq!(client.by_closure().await.unwrap(), 12);
    assert_eq!(assert_send(client.by_block()).await.unwrap(), 3);
}

#[also_as_block]
#[both]
async fn the_first_reason_that_holds_ends_the_call_with_the_attempts_own_error() {
    const ORDER: [Reason; 7] = [
        Reason::Permanent,
        Reason::Exhausted,
        Reason::Nested,
        Reason::BreakerOpen,
        Reason::HintTooLong,
        Reason::Deadline,
        Reason::Budget,
    ];
    #[retry(max = 0)]
    fn inner(gives_up: bool) -> Option<()> {
        (!gives_up).then_some(())
    }
    #[retry(
        when = |_| !holds.contains(&Reason::Permanent),
        max = u32::from(!holds.contains(&Reason::Exhausted)),
        nested = "inner",
        breaker = "db",
        max_hint = secs(if holds.contains(&Reason::HintTooLong) { 1 } else { 60 }),
        deadline = secs(if holds.contains(&Reason::Deadline) { 1 } else { 60 }),
        budget = "db",
        open_error = |_| HttpError::new(0)
    )]
    async fn call(holds: &[Reason]) -> Result<(), HttpError> {
        inner(holds.contains(&Reason::Nested));
        Err(HttpError::new(503).retry_after("5"))
    }
    for first in 0..ORDER.len() {
        let (sandbox, holds) = (Sandbox::enter(), &ORDER[first..]);
        Breaker::named("db").configure(BreakerConfig::new().failures(
            if holds.contains(&Reason::BreakerOpen) {
                1
            } else {
                9
            },
        ));
        Budget::named("db").configure(BudgetConfig::new().ratio(0.0).min_calls(0));
        assert_eq!(call(holds).await.unwrap_err().status(), 503);
        assert_eq!(
            (reasons(&sandbox).pop(), sandbox.waits().len()),
            (Some(holds[0]), 0)
        );
    }
}
