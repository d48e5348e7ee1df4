//! No layer repeats what may have taken effect; `idempotent`, `on_doubt` and `progressed`.

use std::future::pending;
use std::io::ErrorKind::{self, ConnectionRefused, ConnectionReset, Deadlock};
use std::io::{self};

use retry_runtime::events::Reason::{Committed, Exhausted, InDoubt, NotRepeatable, Success};
use retry_runtime::http::HttpError;
use retry_runtime::{Attempt, Breaker, BreakerConfig, BreakerState, stats};
use support::*;
use tokio::time::{Instant, sleep};

/// Stores a charge, unless it answers with a conflict or was never reached. Once its script has run
/// out, all goes well.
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
        let (commit, reply) = (attempt.committing(), self.charge(""));
        match &reply {
            Ok(()) => commit.done(),
            Err(error) => commit.failed(error),
        }
        reply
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
    assert_eq!(
        (bank.count(), reasons(&sandbox)),
        (1, vec![Success, Committed, Committed])
    );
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
        (
            &[ConnectionReset, ConnectionRefused, ConnectionRefused],
            0,
            InDoubt,
        ),
        (&[ConnectionRefused; 5], 0, NotRepeatable),
    ];
    for (script, later_failures, reason) in cases {
        let (sandbox, bank) = (Sandbox::enter(), Bank::answering(script));
        let _ = checkout(&bank, &Flaky::failing(later_failures)).await;
        let keys = usize::from(reason != NotRepeatable);
        assert_eq!(
            (bank.distinct_keys(), reasons(&sandbox).pop()),
            (keys, Some(reason)),
            "{script:?}"
        );
    }
}

#[both]
async fn a_4xx_is_a_definite_refusal_except_408_409_and_499() {
    #[retry(max = 0)]
    async fn post(status: u16) -> Result<(), HttpError> {
        commit!(Err(HttpError::new(status)))
    }
    for status in [400, 401, 404, 408, 409, 422, 429, 499, 500, 503] {
        let sandbox = Sandbox::enter();
        post(status).await.unwrap_err();
        assert_eq!(
            reasons(&sandbox) == [InDoubt],
            matches!(status, 408 | 409 | 499..),
            "{status}"
        );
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
    import(&bank, &mut 0, false, &Flaky::dead())
        .await
        .unwrap_err();
    assert_eq!((bank.count(), reasons(&sandbox)), (2, vec![Committed]));
    import(&bank, &mut 0, true, &Flaky::failing(0))
        .await
        .unwrap();
    assert_eq!((bank.count(), sandbox.waits()), (10, vec![secs(1); 3]));

    let caller = retrying!(async || import(&bank, &mut 0, true, &Flaky::failing(0))
        .await
        .and(Flaky::dead().call()));
    assert!(caller.await.is_err());
    assert_eq!(
        (bank.count(), reasons(&sandbox).pop()),
        (10, Some(Committed)),
        "its callers still see the commits"
    );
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
    assert_eq!(
        (
            Breaker::named("db").state(),
            stats::snapshot().budgets[0].granted
        ),
        (BreakerState::Closed, 0)
    );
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
async fn idempotent_excuses_the_functions_own_commit_and_key_and_hides_them() {
    #[retry(max = 1, attempt = attempt, idempotent = is_safe)]
    async fn read_only_transaction(bank: &Bank, is_safe: bool) -> io::Result<()> {
        let _key = attempt.idempotency_key();
        bank.commit(attempt)
    }
    for (is_safe, runs, reason) in [(true, 4, Exhausted), (false, 1, InDoubt)] {
        let (sandbox, bank) = (Sandbox::enter(), Bank::answering(&[ConnectionReset; 9]));
        retrying!(max = 1, async || read_only_transaction(&bank, is_safe)
            .await)
        .await
        .unwrap_err();
        assert_eq!(
            (bank.count(), reasons(&sandbox).pop()),
            (runs, Some(reason))
        );
    }
}

#[also_as_block]
#[both]
async fn idempotent_excuses_no_commit_of_a_step_or_of_an_inner_call() {
    #[retry(attempt = attempt)]
    async fn pay(bank: &Bank) -> io::Result<()> {
        bank.commit(attempt)
    }
    #[retry(idempotent = true)]
    async fn report(bank: &Bank, is_by_call: bool) -> io::Result<()> {
        if is_by_call {
            pay(bank).await
        } else {
            commit!(bank.charge(""))
        }
    }
    for is_by_call in [true, false] {
        let (sandbox, bank) = (Sandbox::enter(), Bank::answering(&[ConnectionReset; 9]));
        retrying!(async || report(&bank, is_by_call).await)
            .await
            .unwrap_err();
        assert_eq!((bank.count(), reasons(&sandbox).pop()), (1, Some(InDoubt)));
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
    for (script, expected) in [
        (&[][..], "paid"),
        (&[Deadlock], "fallback"),
        (&[ConnectionReset], "found"),
    ] {
        assert_eq!(pay(&Bank::answering(script), true).await.unwrap(), expected);
    }
    for (is_found, reason) in [(true, Committed), (false, InDoubt)] {
        let bank = Bank::answering(&[ConnectionReset]);
        retrying!(async || pay(&bank, is_found).await.and(Flaky::dead().call()))
            .await
            .unwrap_err();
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
    assert_eq!(
        (
            assert_send(checkout(&bank, &Flaky::failing(2)))
                .await
                .unwrap(),
            bank.count()
        ),
        (3, 1)
    );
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

#[both]
async fn a_keyed_call_that_gives_up_gets_on_doubt_and_never_its_fallback() {
    #[retry(max = 1, attempt = attempt, fallback = |_| Ok("not charged"), on_doubt = |_| Ok("looked up"))]
    async fn pay(bank: &Bank) -> io::Result<&'static str> {
        bank.charge(attempt.idempotency_key()).map(|()| "paid")
    }
    let sandbox = Sandbox::enter();
    assert_eq!(
        pay(&Bank::answering(&[ConnectionReset, ConnectionRefused]))
            .await
            .unwrap(),
        "looked up"
    );
    assert_eq!(
        pay(&Bank::answering(&[ConnectionRefused; 2]))
            .await
            .unwrap(),
        "looked up"
    );
    assert_eq!(reasons(&sandbox), [InDoubt, Exhausted]);
}

#[also_as_block]
#[both]
async fn a_key_is_in_doubt_after_an_unclear_failure_of_the_inner_call_that_sent_it() {
    #[retry]
    async fn send(bank: &Bank, key: &str) -> io::Result<()> {
        bank.charge(key)
    }
    #[retry(attempt = attempt)]
    async fn pay(bank: &Bank) -> io::Result<()> {
        send(bank, attempt.idempotency_key()).await
    }
    #[retry(fallback = |_| Ok("fallback"), on_doubt = |_| Ok("looked up"))]
    async fn checkout(bank: &Bank) -> io::Result<&'static str> {
        pay(bank).await.map(|()| "paid")
    }
    let mut script = [ConnectionRefused; 9];
    script[0] = ConnectionReset;
    let (_sandbox, bank) = (Sandbox::enter(), Bank::answering(&script));
    assert_eq!(
        (checkout(&bank).await.unwrap(), bank.distinct_keys()),
        ("looked up", 1)
    );
}

#[also_as_block]
#[both]
async fn a_refusal_after_a_keyed_request_lets_no_caller_repeat_it_or_fall_back_until_that_progresses()
 {
    #[retry(attempt = attempt)]
    async fn pay(bank: &Bank) -> io::Result<u32> {
        bank.charge(attempt.idempotency_key())?;
        Flaky::dead().call()
    }
    #[retry(fallback = |_| Ok(0))]
    async fn checkout(bank: &Bank) -> io::Result<u32> {
        pay(bank).await
    }
    #[retry(attempt = attempt)]
    async fn skip_it(bank: &Bank) -> io::Result<u32> {
        if attempt.number() == 1 {
            pay(bank).await.unwrap_err();
            attempt.progressed();
            return Err(ConnectionReset.into());
        }
        Ok(attempt.number())
    }
    let (sandbox, bank) = (Sandbox::enter(), Bank::default());
    checkout(&bank).await.unwrap_err();
    assert_eq!(
        (bank.distinct_keys(), reasons(&sandbox).pop()),
        (1, Some(NotRepeatable))
    );
    assert_eq!(skip_it(&bank).await.unwrap(), 2);
}

#[both]
async fn a_key_excuses_no_other_commit() {
    #[retry(attempt = attempt)]
    async fn pay(bank: &Bank) -> io::Result<()> {
        let _key = attempt.idempotency_key();
        commit!(bank.charge(""))
    }
    let (_sandbox, bank) = (Sandbox::enter(), Bank::answering(&[ConnectionReset]));
    assert!(pay(&bank).await.is_err() && bank.count() == 1);
}
