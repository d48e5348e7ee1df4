//! Listeners, and what the events say.

use std::pin::pin;

use retry_runtime::events::{self, Event, Reason};
use retry_runtime::http::HttpError;
use retry_runtime::{Breaker, BreakerConfig, BreakerState, stats};
use support::*;

#[retry(max = 1, base = "1s", jitter = "none", breaker = "db")]
fn call(flaky: &Flaky) -> std::io::Result<u32> {
    flaky.call()
}

fn listen() -> (Shared<Event>, events::Subscription) {
    let seen = Shared::default();
    (
        seen.clone(),
        events::subscribe(move |event| seen.push(event.clone())),
    )
}

#[alone]
#[both]
async fn a_listener_gets_each_event_until_it_is_dropped() {
    #[retry(
        name = "get",
        max = 2,
        base = "1s",
        jitter = "none",
        budget = "api",
        keep(statuses)
    )]
    async fn get(sandbox: &Sandbox, statuses: &mut Vec<u16>) -> Result<(), HttpError> {
        sandbox.advance(ms(10));
        statuses
            .pop()
            .map_or(Ok(()), |status| Err(HttpError::new(status)))
    }
    let (sandbox, (seen, subscription)) = (Sandbox::enter(), listen());
    get(&sandbox, &mut vec![404, 503]).await.unwrap_err();
    let events = seen.take();
    assert_eq!(events, sandbox.events());
    let [
        Event::Budget { granted: true, .. },
        Event::Retry {
            name: "get",
            attempt: 1,
            max_attempts: 3,
            wait,
            error: Some(first),
            injected: false,
            ..
        },
        Event::End {
            name: "get",
            reason: Reason::Permanent,
            attempts: 2,
            elapsed,
            waited,
            error: Some(last),
            ..
        },
    ] = &events[..]
    else {
        panic!("{events:#?}");
    };
    assert_eq!((*wait, *waited, *elapsed), (secs(1), secs(1), ms(1020)));
    assert_eq!(
        (&*first.text, first.status, last.status),
        ("HTTP status 503", Some(503), Some(404))
    );
    assert!(first.type_name.ends_with("HttpError"));

    get(&sandbox, &mut vec![]).await.unwrap();
    assert!(matches!(
        seen.take()[..],
        [Event::End {
            reason: Reason::Success,
            attempts: 1,
            error: None,
            ..
        }]
    ));
    drop(subscription);
    get(&sandbox, &mut vec![503]).await.unwrap();
    assert_eq!(seen.take(), []);
}

#[alone]
#[test]
fn cancelled_and_panicking_calls_end_too() {
    #[retry(base = "1h", jitter = "none")]
    async fn call(how: &str) -> Option<()> {
        match how {
            "hang" => std::future::pending().await,
            "panic" => panic!("in the body"),
            _ => None,
        }
    }
    let (seen, _subscription) = listen();
    drop(call("never polled"));
    assert!(
        poll_once(pin!(call("hang"))).is_pending() && poll_once(pin!(call("wait"))).is_pending()
    );
    assert!(std::panic::catch_unwind(|| poll_once(pin!(call("panic")))).is_err());
    assert!(matches!(
        seen.take()[..],
        [
            Event::End {
                reason: Reason::Cancelled,
                attempts: 1,
                ..
            },
            Event::Retry { .. },
            Event::End {
                reason: Reason::Cancelled,
                attempts: 1,
                ..
            },
            Event::End {
                reason: Reason::Panicked,
                attempts: 1,
                ..
            },
        ]
    ));
}

#[alone]
#[test]
fn a_call_ends_once_even_if_its_error_panics_when_shown() {
    #[derive(Debug, thiserror::Error)]
    #[error("{}", .0.first().expect("in `Display`"))]
    struct Unprintable(Vec<u8>);
    #[retry(max = 0)]
    fn call() -> Result<(), Unprintable> {
        Err(Unprintable(Vec::new()))
    }
    let sandbox = Sandbox::enter();
    assert!(std::panic::catch_unwind(call).is_err());
    assert_eq!(reasons(&sandbox), [Reason::Panicked]);
}

#[alone]
#[test]
fn a_listener_may_read_and_change_everything() {
    let (_sandbox, states) = (Sandbox::enter(), Shared::default());
    let seen = states.clone();
    let _subscription = events::subscribe(move |event| {
        drop((events::subscribe(|_| {}), stats::snapshot()));
        if let Event::Breaker { name, .. } = event {
            seen.push(Breaker::all()[0].state());
            Breaker::named(name).reset();
        }
    });
    Breaker::named("db").configure(BreakerConfig::new().failures(1));
    assert_eq!(call(&Flaky::failing(1)).unwrap(), 2);
    assert_eq!(states.take(), [BreakerState::Open]);
}

#[alone]
#[test]
fn a_listener_that_panics_harms_nothing_even_during_a_panic() {
    #[retry]
    fn panics() -> Option<()> {
        panic!("in the body")
    }
    let _sandbox = Sandbox::enter();
    let _faulty = events::subscribe(|_| panic!("in the listener"));
    let (seen, _later) = listen();
    Breaker::named("db").force_open();
    Breaker::named("db").reset();
    assert_eq!(call(&Flaky::failing(1)).unwrap(), 2);
    assert!(std::panic::catch_unwind(panics).is_err());
    assert_eq!(seen.take().len(), 5);
}

#[alone]
#[test]
fn a_listener_may_call_an_annotated_function_without_recursing_or_nesting() {
    static ALERTS: Flaky = Flaky::dead();
    #[retry(max = 1)]
    fn alert() -> Option<u32> {
        ALERTS.call().ok()
    }
    #[retry(max = 0, nested = "outer")]
    fn outer() -> Option<u32> {
        call(&Flaky::failing(0)).ok()
    }
    let _sandbox = Sandbox::enter();
    let _subscription = events::subscribe(|_| assert_eq!(alert(), None));
    outer();
    assert_eq!(ALERTS.runs(), 4);
}

#[alone]
#[test]
fn a_listener_is_dropped_outside_the_lock() {
    let (seen, inner) = listen();
    drop(events::subscribe(move |_| println!("this owns {inner:?}")));
    Breaker::new("db", BreakerConfig::new()).force_open();
    assert_eq!(seen.take(), []);
}
