//! Named breakers and budgets outside any sandbox, where a healthy call takes a shortcut past their
//! locks.

use std::io;

use futures::channel::oneshot;
use retry_runtime::{Breaker, BreakerConfig, BreakerState, Budget, BudgetConfig};
use support::*;

#[alone]
#[tokio::test(start_paused = true)]
async fn healthy_calls_reset_the_failures_in_a_row_and_an_open_breaker_recovers() {
    #[retry(max = 9, base = "1s", breaker = "streak", fallback = |error| Err(io::Error::other(format!("fell back: {error}"))))]
    async fn call(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    Breaker::named("streak").configure(BreakerConfig::new().failures(3));
    for failures in [0, 0, 2, 2, 0, 2] {
        assert_eq!(call(&Flaky::failing(failures)).await.unwrap(), failures + 1);
    }
    assert_eq!(
        call(&Flaky::dead()).await.unwrap_err().to_string(),
        "fell back: 3"
    );
    assert_eq!(
        call(&Flaky::failing(0)).await.unwrap_err().to_string(),
        "fell back: circuit breaker `streak` is open"
    );
    tokio::time::advance(secs(30)).await;
    call(&Flaky::failing(0)).await.unwrap();
    assert_eq!(Breaker::named("streak").state(), BreakerState::Closed);
}

#[alone]
#[tokio::test(start_paused = true)]
async fn results_that_were_admitted_before_a_reset_change_nothing() {
    #[retry(max = 0, breaker = "stale", keep(answer))]
    async fn call(mut answer: oneshot::Receiver<Option<()>>) -> Option<()> {
        (&mut answer).await.unwrap()
    }
    let start = || {
        let (sender, receiver) = oneshot::channel();
        let mut future = Box::pin(call(receiver));
        assert!(poll_once(future.as_mut()).is_pending());
        move |answer| assert!(sender.send(answer).is_ok() && poll_once(future.as_mut()).is_ready())
    };
    let breaker = Breaker::named("stale")
        .configure(BreakerConfig::new().failures(2))
        .clone();
    start()(Some(()));
    let (stale_failure, stale_success) = (start(), start());
    breaker.reset();
    start()(None);
    stale_failure(None);
    assert_eq!(breaker.state(), BreakerState::Closed);
    stale_success(Some(()));
    start()(None);
    assert_eq!(breaker.state(), BreakerState::Open);
}

#[alone]
#[test]
fn each_admitted_call_counts_once_in_the_budget() {
    #[retry(max = 999, base = "0s", breaker = "counted", budget = "counted")]
    fn call(flaky: &Flaky) -> Option<u32> {
        flaky.call().ok()
    }
    let breaker = Breaker::named("counted")
        .configure(BreakerConfig::new().failures(999))
        .clone();
    Budget::named("counted").configure(
        BudgetConfig::new()
            .ratio(1.0)
            .min_calls(0)
            .window(secs(3600)),
    );
    (0..50).for_each(|_| assert_eq!(call(&Flaky::failing(0)), Some(1)));
    assert_eq!(call(&Flaky::failing(10)), Some(11));
    breaker.force_open();
    (0..50).for_each(|_| assert_eq!(call(&Flaky::failing(0)), None));
    breaker.reset();
    let flaky = Flaky::dead();
    call(&flaky);
    assert_eq!(flaky.runs() - 1, 52 - 10);
}
