//! `commit!`. `tests/drivers` has it with real HTTP responses.

use std::error::Error;
use std::future::pending;
use std::io::ErrorKind::{self, ConnectionRefused, ConnectionReset, Deadlock};
use std::{io, panic};

use futures::future::join_all;
use futures::{FutureExt, StreamExt, stream};
use retry_runtime::events::Reason::{self, Committed, Exhausted, InDoubt, Success};
use retry_runtime::http::HttpError;
use retry_runtime::on::Transient;
use retry_runtime::{ErrorClass, ErrorSource, RetryContext, Verdict};
use support::*;
use tokio::time::{sleep, timeout};

/// Counts the request, and fails with this kind of error.
fn send(requests: &Flaky, reply: Option<ErrorKind>) -> io::Result<u32> {
    let number = requests.call()?;
    reply.map_or(Ok(number), |kind| Err(kind.into()))
}

#[also_as_block]
#[both]
async fn the_steps_own_result_decides_and_a_later_refusal_does_not_vouch_for_it() {
    /// It has no attribute.
    async fn helper(requests: &Flaky, reply: Option<ErrorKind>) -> io::Result<u32> {
        commit!(async { send(requests, reply) }.await)
    }
    #[retry(fallback = |_| Ok(0))]
    async fn pay(requests: &Flaky, reply: Option<ErrorKind>) -> io::Result<u32> {
        if requests.runs() > 9 {
            return Ok(1);
        }
        helper(requests, reply).await?;
        Flaky::dead().call()
    }
    for (reply, runs, reason) in [
        (None, 1, Committed),
        (Some(ConnectionReset), 1, InDoubt),
        (Some(ErrorKind::InvalidData), 1, InDoubt),
        (Some(ConnectionRefused), 4, Exhausted),
        (Some(Deadlock), 4, Exhausted),
    ] {
        let (sandbox, requests) = (Sandbox::enter(), Flaky::failing(0));
        let has_fallen_back = pay(&requests, reply).await.is_ok();
        assert_eq!(
            (requests.runs(), reasons(&sandbox), has_fallen_back),
            (runs, vec![reason], reason == Exhausted)
        );
    }
}

#[test]
fn outside_any_attempt_it_gives_the_steps_result() {
    let reply: u8 = commit!("7".parse()).unwrap();
    assert_eq!((reply, commit!(Err::<(), _>("no"),)), (7, Err("no")));
}

#[derive(Debug, thiserror::Error)]
#[error("stale version")]
struct Stale;

struct Optimistic;

impl ErrorClass for Optimistic {
    fn classify(error: &(dyn Error + 'static)) -> Option<Verdict> {
        error.is::<Stale>().then_some(Verdict::Conflict)
    }
}

fn reason_of(call: impl FnOnce()) -> Reason {
    let sandbox = Sandbox::enter();
    call();
    reasons(&sandbox).pop().unwrap()
}

#[test]
fn its_error_is_read_through_any_chain_and_one_that_cannot_be_read_is_in_doubt() {
    #[derive(Debug, thiserror::Error, ErrorSource)]
    #[error(transparent)]
    struct Hiding(io::Error);

    macro_rules! ends {
        ($error:expr) => {
            reason_of(|| _ = retrying!(|| commit!(Err::<(), _>($error)).ok()))
        };
    }
    let refused = || io::Error::from(ConnectionRefused);
    assert_eq!(
        ends!(anyhow::Error::from(refused()).context("paying")),
        Exhausted
    );
    assert_eq!(ends!(Box::<dyn Error>::from(refused())), Exhausted);
    assert_eq!(ends!(Hiding(refused())), Exhausted);
    assert_eq!(ends!(HttpError::new(429)), Exhausted);
    assert_eq!(
        ends!(HttpError::new(429).header("x-may-have-taken-effect", "true")),
        InDoubt
    );
    assert_eq!(ends!(refused().to_string()), InDoubt);
}

#[test]
fn the_classes_of_the_innermost_call_read_it_and_when_does_not() {
    fn save() -> anyhow::Result<()> {
        Ok(commit!(Err(Stale))?)
    }
    #[retry(on = Transient | Class)]
    fn by_class<Class: ErrorClass>() -> anyhow::Result<()> {
        save()
    }
    assert_eq!(reason_of(|| _ = by_class::<Optimistic>()), Exhausted);
    assert_eq!(
        reason_of(|| _ = retrying!(on = Optimistic, || retrying!(|| save()))),
        InDoubt
    );
    assert_eq!(
        reason_of(|| _ = retrying!(when = |_| Verdict::Conflict, || save())),
        InDoubt
    );
}

#[tokio::test(start_paused = true)]
async fn a_step_that_is_dropped_or_gives_an_inner_error_is_in_doubt() {
    #[retry(timeout = "5s")]
    async fn pay(way: u8) -> io::Result<()> {
        match way {
            0 => commit!(pending().await),
            1 => timeout(secs(1), async { commit!(pending().await) }).await?,
            _ => commit!(timeout(secs(1), async { Err(ConnectionReset.into()) }).await)?,
        }
    }
    for way in 0..3 {
        let sandbox = Sandbox::with_executor_clock();
        assert!(assert_send(pay(way)).await.is_err());
        assert_eq!(reasons(&sandbox), [InDoubt], "{way}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_inner_error_is_read_like_any_other() {
    let sandbox = Sandbox::with_executor_clock();
    let refused = async || anyhow::Result::<()>::Err(HttpError::new(429).into());
    _ = retrying!(async || commit!(timeout(secs(1), refused()).await)?).await;
    _ = retrying!(async || commit!(timeout(secs(1), async { Flaky::dead().call() }).await)?).await;
    assert_eq!(reasons(&sandbox), [Exhausted; 2]);
}

#[test]
fn a_step_that_panics_is_in_doubt() {
    let step = || -> io::Result<()> { panic::resume_unwind(Box::new(())) };
    let call = || _ = retrying!(|| panic::catch_unwind(|| commit!(step())).ok());
    assert_eq!(reason_of(call), InDoubt);
}

#[both]
async fn a_retrying_function_inside_the_step_retries_only_what_had_no_effect() {
    #[retry]
    async fn request(requests: &Flaky, reply: ErrorKind) -> io::Result<u32> {
        send(requests, Some(reply))
    }
    #[retry(max = 0)]
    async fn client(requests: &Flaky, reply: ErrorKind) -> io::Result<u32> {
        request(requests, reply).await
    }
    for (reply, runs) in [(ConnectionReset, 1), (ConnectionRefused, 4), (Deadlock, 4)] {
        let (_sandbox, [in_attempt, outside]) = (Sandbox::enter(), [0, 0].map(Flaky::failing));
        retrying!(max = 0, async || commit!(client(&in_attempt, reply).await))
            .await
            .unwrap_err();
        commit!(client(&outside, reply).await).unwrap_err();
        assert_eq!((in_attempt.runs(), outside.runs()), (runs, runs));
    }
}

#[tokio::test(start_paused = true)]
async fn one_beside_the_step_or_after_it_keeps_its_retries() {
    #[retry]
    async fn read(service: &Flaky) -> io::Result<u32> {
        service.call().or(Err(ConnectionReset.into()))
    }
    #[retry]
    async fn checkout(beside: &Flaky, after: &Flaky) -> io::Result<u32> {
        let charge = async { commit!(sleep(secs(9)).map(io::Result::Ok).await) };
        tokio::try_join!(charge, read(beside))?;
        read(after).await
    }
    assert_eq!(
        checkout(&Flaky::failing(3), &Flaky::failing(3))
            .await
            .unwrap(),
        4
    );
}

/// Order 1 is the quicker, and fails the first time.
async fn charge(order: u64, charged: &Shared<u64>, failures: &Flaky) -> io::Result<()> {
    charged.push(order);
    sleep(ms(if order == 0 { 20 } else { 10 })).await;
    if order == 1 {
        failures.call().map(drop).or(Err(ConnectionReset.into()))
    } else {
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn progress_wipes_nothing_that_a_commit_beside_it_has_left() {
    #[retry]
    async fn charge_then_mail(
        order: u64,
        charged: &Shared<u64>,
        failures: &Flaky,
    ) -> io::Result<()> {
        commit!(Flaky::failing(0).call().map(|_| charged.push(order)))?;
        charge(order, &Shared::default(), failures).await
    }
    #[retry(attempt = attempt)]
    async fn charge_all(
        done: &mut u64,
        charged: &Shared<u64>,
        failures: &Flaky,
        way: u8,
    ) -> io::Result<()> {
        let one = async |order| match way {
            0 => commit!(charge(order, charged, failures).await),
            1 => retrying!(async || commit!(charge(order, charged, failures).await)).await,
            _ => charge_then_mail(order, charged, failures).await,
        };
        let mut results = stream::iter(*done..2).map(one).buffered(2);
        while let Some(result) = results.next().await {
            result?;
            *done += 1;
            attempt.progressed();
        }
        Ok(())
    }
    for (way, reason) in [(0, InDoubt), (1, InDoubt), (2, Committed)] {
        let (sandbox, charged) = (Sandbox::with_executor_clock(), Shared::default());
        charge_all(&mut 0, &charged, &Flaky::failing(1), way)
            .await
            .unwrap_err();
        assert_eq!(
            (charged.take(), reasons(&sandbox).pop()),
            (vec![0, 1], Some(reason)),
            "{way}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn nor_a_commit_that_has_overtaken_a_failure_though_it_forgets_a_batch_that_is_all_done() {
    /// Order 0 is the slowest. Order 1 fails the first time, at its commit or at a read before
    /// that.
    async fn ship(
        order: u64,
        charged: &Shared<u64>,
        failures: &Flaky,
        fails_at_commit: bool,
    ) -> io::Result<()> {
        let may_fail = || {
            if order == 1 {
                failures.call().map(drop)
            } else {
                Ok(())
            }
        };
        if !fails_at_commit {
            retrying!(max = 0, || may_fail())?;
        }
        let charge = async {
            sleep(ms(if order == 0 { 20 } else { 10 })).await;
            may_fail().map(|()| charged.push(order))
        };
        commit!(charge.await)
    }
    for fails_at_commit in [true, false] {
        let (_sandbox, charged, failures, mut done) = (
            Sandbox::with_executor_clock(),
            Shared::default(),
            Flaky::failing(1),
            0,
        );
        let job = retrying!(async |attempt| {
            let mut results = stream::iter(done..3)
                .map(|order| ship(order, &charged, &failures, fails_at_commit))
                .buffered(3);
            while let Some(result) = results.next().await {
                result?;
                done += 1;
                attempt.progressed();
            }
            io::Result::Ok(())
        });
        assert_eq!((job.await.is_ok(), charged.take()), (false, vec![2, 0]));
    }

    let (charged, healthy, later_step) = (Shared::default(), Flaky::failing(0), Flaky::failing(1));
    let job = retrying!(async |attempt| {
        if attempt.number() == 1 {
            join_all((0..3).map(|order| ship(order, &charged, &healthy, true))).await;
            attempt.progressed();
        }
        later_step.call()
    });
    assert_eq!((job.await.unwrap(), charged.take().len()), (2, 3));
}

#[tokio::test(start_paused = true)]
async fn in_a_loop_over_results_each_progress_forgets_one_commit() {
    #[retry(attempt = attempt, keep(done))]
    async fn job(done: &mut u32, charges: &Flaky, fails_at: u32) -> io::Result<()> {
        for charged in join_all((*done..4).map(async |_| commit!(charges.call()))).await {
            charged?;
            if *done == fails_at && attempt.number() == 1 {
                return Err(ConnectionReset.into());
            }
            *done += 1;
            attempt.progressed();
        }
        if attempt.number() == 1 {
            Err(ConnectionReset.into())
        } else {
            Ok(())
        }
    }
    for (fails_at, is_ok) in [(1, false), (3, false), (9, true)] {
        let charges = Flaky::failing(0);
        assert_eq!(
            (
                job(&mut 0, &charges, fails_at).await.is_ok(),
                charges.runs()
            ),
            (is_ok, 4)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn so_does_each_item_of_a_stream_whose_commits_overlap() {
    let (charged, failures) = (&Shared::default(), &Flaky::failing(1));
    let charge = async |order: u64| {
        sleep(ms(if order == 0 { 20 } else { 10 })).await;
        if order == 1 {
            failures.call().map(drop)
        } else {
            Ok(())
        }
        .map(|()| charged.push(order))
    };
    let orders = resuming!(from = 0, next = |at, ()| *at += 1, async |at| {
        io::Result::Ok(
            stream::iter(at..3)
                .map(async |order| commit!(charge(order).await))
                .buffered(3),
        )
    });
    orders.count().await;
    assert_eq!(charged.take(), [2, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_siblings_refusal_or_look_up_wipes_no_doubt() {
    #[retry(on_doubt = |_| Ok(()))]
    async fn looked_up() -> io::Result<()> {
        commit!(Err(ConnectionReset.into()))
    }
    #[retry]
    async fn checkout(requests: &Flaky) -> io::Result<u32> {
        join_all(
            [ConnectionReset, Deadlock].map(async |reply| commit!(send(requests, Some(reply)))),
        )
        .await;
        looked_up().await?;
        Flaky::dead().call()
    }
    let (sandbox, requests) = (Sandbox::enter(), Flaky::failing(0));
    checkout(&requests).await.unwrap_err();
    assert_eq!(
        (requests.runs(), reasons(&sandbox).pop()),
        (2, Some(InDoubt))
    );
}

#[tokio::test(start_paused = true)]
async fn a_task_that_outlives_its_call_reports_to_that_calls_caller() {
    #[retry(idempotent = is_idempotent)]
    async fn start(commits: bool, is_idempotent: bool) -> io::Result<tokio::task::JoinHandle<()>> {
        Ok(tokio::spawn(RetryContext::current().scope(async move {
            sleep(secs(1)).await;
            commit!(if commits {
                Ok(())
            } else {
                Err(io::Error::from(Deadlock))
            })
            .unwrap_or_default();
        })))
    }
    for (commits, is_idempotent, waits, reason) in [
        (true, false, true, Committed),
        (true, true, true, Committed),
        (false, false, true, Exhausted),
        (false, false, false, InDoubt),
        (false, true, false, Exhausted),
    ] {
        let sandbox = Sandbox::with_executor_clock();
        let caller = retrying!(max = 1, async || {
            let task = start(commits, is_idempotent).await?;
            if waits {
                task.await?;
            }
            Flaky::dead().call()
        });
        caller.await.unwrap_err();
        assert_eq!(
            reasons(&sandbox).pop(),
            Some(reason),
            "{commits} {is_idempotent} {waits}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_breaks_hears_what_became_of_the_commits_in_its_source() {
    #[retry(base = "1s", jitter = "none")]
    async fn write(conflicts: &Flaky, takes: u64) -> io::Result<()> {
        let store = async {
            conflicts.call().or(Err(io::Error::from(Deadlock)))?;
            sleep(ms(takes)).await;
            Ok(())
        };
        commit!(store.await)
    }
    async fn read(breaks: &Flaky) -> io::Result<()> {
        sleep(ms(10)).await;
        breaks.call().map(drop)
    }
    // At the break, the write is waiting to retry a conflict, is done, or is still running.
    for (conflicts, takes, reason) in [(1, 20, Success), (0, 0, Committed), (0, 20, InDoubt)] {
        let (sandbox, [conflicts, breaks]) = (
            Sandbox::with_executor_clock(),
            &[conflicts, 1].map(Flaky::failing),
        );
        let step = async |number| {
            if number == 0 {
                read(breaks).await
            } else {
                write(conflicts, takes).await
            }
        };
        let steps = resuming!(from = 0, next = |at, _| *at += 1, async |at| {
            io::Result::Ok(stream::iter(at..2).map(&step).buffered(2))
        });
        steps.count().await;
        assert_eq!(reasons(&sandbox).pop(), Some(reason));
    }
}

#[test]
fn only_an_item_that_moves_the_cursor_forgets_the_commits_before_it() {
    for (moves, openings) in [(true, 2), (false, 1)] {
        let (_sandbox, opened) = (Sandbox::enter(), Flaky::failing(0));
        let item = |number| match number {
            0 => Ok(1),
            1 => commit!(Ok(u32::from(moves))),
            _ => Err(io::Error::from(ConnectionReset)),
        };
        let items = resuming!(from = 0, next = |at, step| *at += step, |_| {
            opened
                .call()
                .map(|opening| (0..if opening == 1 { 3 } else { 0 }).map(item))
        });
        items.for_each(drop);
        assert_eq!(opened.runs(), openings);
    }
}

#[test]
fn a_streams_consumer_sees_its_commits_until_it_progresses_past_them() {
    #[retry(attempt = attempt)]
    fn consume(progresses: bool) -> io::Result<u32> {
        let items = resuming!(from = 0, next = |at, _| *at += 1, |at| {
            io::Result::Ok((at..9).map(|number| commit!(io::Result::Ok(number))))
        });
        for item in items.take(if attempt.number() == 1 { 2 } else { 0 }) {
            if item? < 9 && progresses {
                attempt.progressed();
            }
        }
        if attempt.number() == 1 {
            Err(ConnectionReset.into())
        } else {
            Ok(attempt.number())
        }
    }
    assert_eq!(reason_of(|| _ = consume(true)), Success);
    assert_eq!(reason_of(|| _ = consume(false)), Committed);
}
