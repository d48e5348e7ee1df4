//! `resuming!` with `endless = true`.

use std::io::{self, ErrorKind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use futures::{StreamExt, stream};
use retry_runtime::events::Reason::{InDoubt, Permanent, Shutdown};
use retry_runtime::on::Transient;
use retry_runtime::{Breaker, BreakerConfig, BreakerState};
use support::*;
use tokio::time::sleep;

#[test]
fn a_source_that_ends_cleanly_is_reopened_at_the_cursor() {
    let _sandbox = Sandbox::enter();
    let events = resuming!(
        endless = true,
        from = 0,
        next = |at, event| *at = event + 1,
        |at: u32| { io::Result::Ok((at..at + 2).map(io::Result::Ok)) }
    );
    assert!(events.map(Result::unwrap).take(99).eq(0..99));
}

#[test]
fn a_clean_end_is_no_failure_though_the_waits_grow() {
    let (sandbox, openings) = (Sandbox::enter(), Flaky::failing(0));
    Breaker::named("feed").configure(BreakerConfig::new().failures(2));
    let mut events = resuming!(
        endless = true,
        max = 1,
        base = "1s",
        jitter = "none",
        breaker = "feed",
        from = 0,
        next = |_, _| {},
        |_| match openings.call()? {
            1..=4 => Ok(None),
            5 => Err(io::Error::from(ErrorKind::ConnectionReset)),
            opening => Ok(Some(io::Result::Ok(opening))),
        }
    );
    assert_eq!(events.next().unwrap().unwrap(), 6);
    assert_eq!(sandbox.waits(), [1, 2, 4, 8, 16].map(secs));
}

#[tokio::test(start_paused = true)]
async fn a_quiet_source_that_has_lasted_was_healthy_whether_a_proxy_or_the_timeout_ends_it() {
    for proxy_closes_after in [secs(70), secs(999)] {
        let (sandbox, openings) = (Sandbox::with_executor_clock(), Flaky::failing(0));
        Breaker::named("feed").configure(BreakerConfig::new().failures(2));
        let event = async |opening| {
            sleep(if opening < 20 {
                proxy_closes_after
            } else {
                secs(1)
            })
            .await;
            if opening < 20 {
                Err(io::Error::from(ErrorKind::ConnectionReset))
            } else {
                Ok(opening)
            }
        };
        let mut events = resuming!(
            endless = true,
            max = 1,
            on = Transient,
            timeout = "90s",
            jitter = "none",
            breaker = "feed",
            from = 0,
            next = |_, _| {},
            async |_| openings.call().map(|opening| stream::once(event(opening)))
        );
        assert_eq!(events.next().await.unwrap().unwrap(), 20);
        assert_eq!(
            (sandbox.waits(), Breaker::named("feed").state()),
            (vec![ms(100); 19], BreakerState::Closed)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_opening_that_hangs_was_not() {
    let _sandbox = Sandbox::with_executor_clock();
    let mut events = resuming!(
        endless = true,
        max = 1,
        timeout = "90s",
        from = 0,
        next = |_, _| {},
        async |_| { std::future::pending::<io::Result<stream::Empty<io::Result<()>>>>().await }
    );
    assert_eq!(
        events.next().await.unwrap().unwrap_err().kind(),
        ErrorKind::TimedOut
    );
}

#[test]
fn a_clean_end_that_cannot_be_reopened_is_an_error() {
    let _sandbox = Sandbox::enter();
    let mut events = resuming!(endless = true, from = 0, next = |_, _| {}, |_| {
        commit!(Flaky::failing(0).call()).map(|_| None::<io::Result<()>>)
    });
    assert!(
        events
            .next()
            .unwrap()
            .unwrap_err()
            .to_string()
            .contains("`committed`")
            && events.next().is_none()
    );
}

#[test]
fn a_commit_in_doubt_a_permanent_error_and_a_shutdown_still_end_it() {
    for (way, reason, errors) in [(0, InDoubt, 1), (1, Permanent, 1), (2, Shutdown, 0)] {
        let (sandbox, stop) = (Sandbox::enter(), AtomicBool::new(false));
        let events = resuming!(
            endless = true,
            on = Transient,
            shutdown = &stop,
            from = 0,
            next = |_, _| {},
            |_| {
                match way {
                    0 => commit!(Err(io::Error::from(ErrorKind::ConnectionReset)))?,
                    1 => Err(io::Error::from(ErrorKind::InvalidData))?,
                    _ => stop.store(true, SeqCst),
                }
                io::Result::Ok(None::<io::Result<()>>)
            }
        );
        assert_eq!((events.count(), reasons(&sandbox)), (errors, vec![reason]));
    }
}
