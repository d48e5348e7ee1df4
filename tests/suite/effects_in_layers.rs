//! No layer repeats what may have taken effect; `idempotent`, `on_doubt` and `progressed`.

use std::future::pending;
use std::io::ErrorKind::{self, ConnectionRefused, ConnectionReset, Deadlock};
use std::io::{self};
use std::sync::atomic::AtomicBool;

use retry_runtime::events::Reason::{Committed, Exhausted, InDoubt, Success};
use retry_runtime::http::HttpError;
use retry_runtime::{Attempt, Breaker, BreakerConfig, BreakerState, stats};
use support::*;
use tokio::time::{Instant, sleep};

/// Stores a charge, unless it answers with a conflict or was never reached. Once its script has run out, all goes well.
#[derive(Default)]
struct Bank {
    script: Shared<ErrorKind>,
    charges: Shared<String>,
}

impl Bank {
    fn answering(script: &[ErrorKind]) -> Self {
        let bank = Self::default();
        script.iter().for_each(|kind| bank.script.push(*kind));
        bank
    }

    fn charge(&self, key: &str) -> io::Result<()> {
        let mut script = self.script.take().into_iter();
        let reply = script.next();
        script.for_each(|kind| self.script.push(kind));
        if !matches!(reply, Some(Deadlock | ConnectionRefused)) {
            self.charges.push(key.to_owned());
        }
        reply.map_or(Ok(()), |kind| Err(kind.into()))
    }

    fn commit(&self, attempt: Attempt<'_>) -> io::Result<()> {
        attempt.committing();
        self.charge("")
    }

    fn count(&self) -> usize {
        self.charges.take().len()
    }

    fn distinct_keys(&self) -> usize {
        std::collections::HashSet::<_>::from_iter(self.charges.take()).len()
    }
}

#[also_as_block]
#[both]
async fn a_finished_commit_stops_every_caller_even_at_a_conflict() {
    #[retry(attempt = attempt)]
    async fn pay(bank: &Bank) -> io::Result<()> {
        bank.commit(attempt)
    }
    #[retry(fallback = |_| Ok(()))]
    async fn service(bank: &Bank) -> io::Result<()> {
        pay(bank).await?;
        Err(Deadlock.into())
    }
    #[retry(max = "forever", nested = "outer")]
    async fn handler(bank: &Bank) -> io::Result<()> {
        service(bank).await
    }
    let (sandbox, bank) = (Sandbox::enter(), Bank::default());
    assert_eq!(handler(&bank).await.unwrap_err().kind(), Deadlock);
    assert_eq!((bank.count(), reasons(&sandbox)), (1, vec![Success, Committed, Committed]));
}

#[also_as_block]
#[both]
async fn a_call_with_its_own_key_retries_under_any_caller_and_is_never_made_again() {
    #[retry(max = 2, attempt = attempt)]
    async fn pay(bank: &Bank) -> io::Result<()> {
        bank.charge(attempt.idempotency_key())
    }
    #[retry(max = 1, nested = "outer")]
    async fn checkout(bank: &Bank, next_step: &Flaky) -> io::Result<u32> {
        pay(bank).await?;
        next_step.call()
    }
    let cases: [(&[ErrorKind], _, _); 5] = [
        (&[ConnectionReset; 2], 0, Success),
        (&[ConnectionReset; 2], 1, Committed),
        (&[ConnectionReset; 3], 0, InDoubt),
        (&[ConnectionReset, ConnectionRefused, ConnectionRefused], 0, InDoubt),
        (&[ConnectionRefused; 5], 0, Success),
    ];
    for (script, later_failures, reason) in cases {
        let (sandbox, bank) = (Sandbox::enter(), Bank::answering(script));
        let _ = checkout(&bank, &Flaky::failing(later_failures)).await;
        assert_eq!((bank.distinct_keys(), reasons(&sandbox).pop()), (1, Some(reason)), "{script:?}");
    }
}

#[both]
async fn a_4xx_is_a_definite_refusal_except_408_and_409() {
    #[retry(max = 0, attempt = attempt)]
    async fn post(status: u16) -> Result<(), HttpError> {
        attempt.committing();
        Err(HttpError::new(status))
    }
    for status in [400, 401, 404, 408, 409, 422, 429, 500, 503] {
        let sandbox = Sandbox::enter();
        post(status).await.unwrap_err();
        assert_eq!(reasons(&sandbox) == [InDoubt], matches!(status, 408 | 409 | 500..), "{status}");
    }
}

#[also_as_block]
#[both]
async fn an_import_is_retried_only_past_what_it_has_recorded() {
    #[retry(max = 1, base = "1s", jitter = "none", attempt = attempt, keep(done))]
    async fn import(bank: &Bank, done: &mut u32, records: bool, outage: &Flaky) -> io::Result<()> {
        for chunk in *done..10 {
            if chunk >= 2 && outage.call()? % 3 == 0 {
                return Err(ConnectionReset.into());
            }
            bank.commit(attempt)?;
            if records {
                *done += 1;
                attempt.progressed();
            }
        }
        Ok(())
    }
    let (sandbox, bank) = (Sandbox::enter(), Bank::default());
    import(&bank, &mut 0, false, &Flaky::dead()).await.unwrap_err();
    assert_eq!((bank.count(), reasons(&sandbox)), (2, vec![Committed]));
    import(&bank, &mut 0, true, &Flaky::failing(0)).await.unwrap();
    assert_eq!((bank.count(), sandbox.waits()), (10, vec![secs(1); 3]));

    let caller = retrying!(async || import(&bank, &mut 0, true, &Flaky::failing(0)).await.and(Flaky::dead().call()));
    assert!(caller.await.is_err());
    assert_eq!((bank.count(), reasons(&sandbox).pop()), (10, Some(Committed)), "its callers still see the commits");
}

#[both]
async fn a_failure_after_progress_is_an_answer_and_costs_no_budget() {
    #[retry(max = 1, attempt = attempt, breaker = "db", budget = "db")]
    async fn download(service: &Flaky) -> io::Result<u32> {
        attempt.progressed();
        service.call().map(|_| attempt.number())
    }
    let _sandbox = Sandbox::enter();
    Breaker::named("db").configure(BreakerConfig::new().failures(1));
    assert_eq!(download(&Flaky::failing(9)).await.unwrap(), 10);
    assert_eq!((Breaker::named("db").state(), stats::snapshot().budgets[0].granted), (BreakerState::Closed, 0));
}

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn with_progress_a_timeout_bounds_silence_and_time_left_heeds_it() {
    #[retry(max = 0, timeout = "2s", deadline = "1m", attempt = attempt)]
    async fn download(pieces: u32) -> io::Result<()> {
        for _ in 0..pieces {
            assert_eq!(attempt.time_left(), Some(secs(2)));
            sleep(secs(1)).await;
            attempt.progressed();
        }
        pending().await
    }
    let start = Instant::now();
    download(10).await.unwrap_err();
    assert_eq!(start.elapsed(), secs(12));
}

#[also_as_block]
#[both]
async fn idempotent_ignores_the_marks_and_hides_them() {
    #[retry(max = 0, attempt = attempt)]
    async fn read_only_transaction(bank: &Bank) -> io::Result<()> {
        bank.commit(attempt)
    }
    #[retry(max = 1, idempotent = is_safe)]
    async fn report(bank: &Bank, is_safe: bool) -> io::Result<()> {
        read_only_transaction(bank).await
    }
    for (is_safe, runs, reason) in [(true, 3, Exhausted), (false, 1, InDoubt)] {
        let (sandbox, bank) = (Sandbox::enter(), Bank::answering(&[ConnectionReset; 9]));
        retrying!(max = 1, async || report(&bank, is_safe).await).await.unwrap_err();
        assert_eq!((bank.count(), reasons(&sandbox).pop()), (runs, Some(reason)));
    }
}

#[also_as_block]
#[both]
async fn on_doubt_runs_only_in_doubt_and_its_ok_is_a_finished_commit() {
    #[retry(max = 0, attempt = attempt, fallback = |_| Ok("fallback"), on_doubt = |error| if is_found { Ok("found") } else { Err(error) })]
    async fn pay(bank: &Bank, is_found: bool) -> io::Result<&'static str> {
        bank.commit(attempt).map(|()| "paid")
    }
    let sandbox = Sandbox::enter();
    for (script, expected) in [(&[][..], "paid"), (&[Deadlock], "fallback"), (&[ConnectionReset], "found")] {
        assert_eq!(pay(&Bank::answering(script), true).await.unwrap(), expected);
    }
    for (is_found, reason) in [(true, Committed), (false, InDoubt)] {
        let bank = Bank::answering(&[ConnectionReset]);
        retrying!(async || pay(&bank, is_found).await.and(Flaky::dead().call())).await.unwrap_err();
        assert_eq!((bank.count(), reasons(&sandbox).pop()), (1, Some(reason)));
    }
}

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn on_doubt_can_await_a_lookup_that_retries_and_can_sit_on_a_caller() {
    #[retry(attempt = attempt)]
    async fn pay(bank: &Bank) -> io::Result<u32> {
        bank.commit(attempt).map(|()| 0)
    }
    #[retry]
    async fn look_up(ledger: &Flaky) -> io::Result<u32> {
        ledger.call()
    }
    #[retry(on_doubt = async |_| look_up(ledger).await)]
    async fn checkout(bank: &Bank, ledger: &Flaky) -> io::Result<u32> {
        pay(bank).await
    }
    let bank = Bank::answering(&[ConnectionReset]);
    assert_eq!((assert_send(checkout(&bank, &Flaky::failing(2))).await.unwrap(), bank.count()), (3, 1));
}

#[also_as_block]
#[both]
async fn a_consumer_reconnects_unless_its_latest_commit_is_in_doubt() {
    #[retry(attempt = attempt)]
    async fn handle(bank: &Bank) -> io::Result<()> {
        bank.commit(attempt)
    }
    #[retry(max = "forever", reset_after = "1m")]
    async fn resetting(bank: &Bank, broker: &Flaky) -> io::Result<u32> {
        handle(bank).await?;
        handle(bank).await?;
        broker.call()
    }
    #[retry(max = "forever", shutdown = stop, attempt = attempt)]
    async fn stoppable(bank: &Bank, broker: &Flaky, stop: &AtomicBool) -> io::Result<u32> {
        handle(bank).await?;
        broker.call().inspect_err(|_| assert!(attempt.number() < 9))
    }
    let (sandbox, bank) = (Sandbox::enter(), Bank::default());
    assert_eq!(resetting(&bank, &Flaky::failing(5)).await.unwrap(), 6);
    assert_eq!(stoppable(&bank, &Flaky::failing(5), &AtomicBool::new(false)).await.unwrap(), 6);
    resetting(&Bank::answering(&[ConnectionReset]), &Flaky::dead()).await.unwrap_err();
    assert_eq!(reasons(&sandbox).pop(), Some(InDoubt));
}

#[tokio::test(start_paused = true)]
async fn marks_do_not_pass_between_siblings() {
    #[retry(attempt = attempt)]
    async fn pay(bank: &Bank) -> io::Result<()> {
        sleep(ms(1)).await;
        bank.commit(attempt)?;
        sleep(secs(1)).await;
        Ok(())
    }
    #[retry(base = "1ms")]
    async fn read(service: &Flaky) -> io::Result<u32> {
        sleep(ms(2)).await;
        service.call()
    }
    let (bank, [joined, selected]) = (Bank::default(), [(); 2].map(|()| Flaky::failing(3)));
    let both = retrying!(async || {
        tokio::join!(pay(&bank), read(&joined)).1?;
        tokio::select! { _ = pay(&bank) => unreachable!(), read = read(&selected) => read }
    });
    assert_eq!((both.await.unwrap(), joined.runs()), (4, 4));
}

#[test]
fn a_mark_follows_its_task_from_thread_to_thread() {
    #[retry(attempt = attempt)]
    async fn pay(bank: &Bank) -> io::Result<()> {
        bank.commit(attempt)
    }
    #[retry(base = "0s")]
    async fn checkout(bank: &Bank) -> io::Result<()> {
        pay(bank).await?;
        tokio::task::yield_now().await;
        Err(ConnectionReset.into())
    }
    let bank = Bank::default();
    let mut moving = Box::pin(checkout(&bank));
    let mut poll = || poll_once(moving.as_mut()).is_pending();
    while std::thread::scope(|threads| threads.spawn(&mut poll).join().unwrap()) {}
    assert_eq!(bank.count(), 1);
}

#[also_as_block]
#[both]
async fn a_refusal_from_a_later_step_does_not_vouch_for_the_earlier() {
    fn commit(bank: &Bank) -> io::Result<()> {
        bank.charge("")
    }
    macro_rules! ends {
        (|$attempt:ident, $bank:ident| $($body:tt)*) => {{
            #[retry(attempt = $attempt, fallback = |_| Ok(0))]
            async fn service($bank: &Bank) -> io::Result<u32> {
                $($body)*
            }
            let (sandbox, bank) = (Sandbox::enter(), Bank::answering(&[Deadlock]));
            retrying!(async || service(&bank).await).await.unwrap_err();
            (bank.charges.take(), reasons(&sandbox).pop().unwrap())
        }};
    }
    let (charges, reason) = ends!(|attempt, bank| attempt.committing(); commit(bank)?; Flaky::dead().call());
    assert_eq!((charges.len(), reason), (1, Committed));
    let (charges, reason) = ends!(|attempt, bank| attempt.committing(); bank.charge("")?; Flaky::dead().call());
    assert_eq!((charges.len(), reason), (1, InDoubt));
    let (keys, reason) =
        ends!(|attempt, bank| let key = attempt.idempotency_key(); bank.charge(key)?; Flaky::dead().call());
    assert!(keys.iter().all(|key| *key == keys[0]) && reason == InDoubt);
}

#[both]
async fn reading_the_reply_is_no_later_step() {
    #[retry(max = 1, attempt = attempt)]
    async fn post() -> Result<(), HttpError> {
        attempt.committing();
        let reply = Ok::<_, HttpError>(HttpError::new(429))?;
        Err(reply)
    }
    let sandbox = Sandbox::enter();
    assert!(post().await.is_err() && reasons(&sandbox) == [Exhausted]);
}

#[both]
async fn a_consumer_that_commits_in_its_own_body_reconnects() {
    fn commit(bank: &Bank) -> io::Result<()> {
        bank.charge("")
    }
    #[retry(max = "forever", reset_after = "1m", attempt = attempt)]
    async fn consume(bank: &Bank, broker: &Flaky) -> io::Result<u32> {
        attempt.committing();
        commit(bank)?;
        broker.call().or(Err(ConnectionReset.into()))
    }
    let _sandbox = Sandbox::enter();
    assert_eq!(consume(&Bank::default(), &Flaky::failing(3)).await.unwrap(), 4);
}

#[both]
async fn a_keyed_call_that_may_have_taken_effect_gets_on_doubt_and_not_its_fallback() {
    #[retry(max = 1, attempt = attempt, fallback = |_| Ok("not charged"), on_doubt = |_| Ok("looked up"))]
    async fn pay(bank: &Bank) -> io::Result<&'static str> {
        bank.charge(attempt.idempotency_key()).map(|()| "paid")
    }
    let _sandbox = Sandbox::enter();
    assert_eq!(pay(&Bank::answering(&[ConnectionReset, ConnectionRefused])).await.unwrap(), "looked up");
    assert_eq!(pay(&Bank::answering(&[ConnectionRefused; 2])).await.unwrap(), "not charged");
}
