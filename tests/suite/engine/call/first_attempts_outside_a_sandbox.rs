//! Guards with no sandbox or listener in the process, where a busy thread seldom reads the clock.

use std::io;
use std::thread::sleep;

use retry_runtime::{
    Breaker, BreakerConfig, BreakerState, Budget, BudgetConfig, CircuitOpen, stats,
};
use support::*;

#[retry(base = "0s", breaker = "db", budget = "db")]
fn query(attempt: &mut dyn FnMut() -> io::Result<u32>) -> io::Result<u32> {
    attempt()
}

fn succeed(calls: u32) {
    (0..calls).for_each(|_| assert_eq!(query(&mut || Ok(1)).unwrap(), 1));
}

/// How many attempts one call makes on a dead service.
fn attempts_of_a_failing_call() -> u32 {
    let service = Flaky::dead();
    query(&mut || service.call()).unwrap_err();
    service.runs()
}

#[alone]
#[test]
fn the_first_attempt_counts_once_for_the_breaker_and_for_max() {
    let breaker = Breaker::named("db")
        .configure(BreakerConfig::new().failures(5))
        .clone();
    succeed(2);
    assert_eq!(
        (attempts_of_a_failing_call(), breaker.state()),
        (4, BreakerState::Closed)
    );
    assert_eq!(
        (attempts_of_a_failing_call(), breaker.state()),
        (1, BreakerState::Open)
    );
    let refusal = query(&mut || unreachable!()).unwrap_err();
    assert!(refusal.get_ref().unwrap().is::<CircuitOpen>());
}

#[alone]
#[test]
fn a_success_ends_a_run_of_failures_that_began_during_it() {
    Breaker::named("db").configure(BreakerConfig::new().failures(5));
    succeed(2);
    assert_eq!(query(&mut || Ok(attempts_of_a_failing_call())).unwrap(), 4);
    assert_eq!(stats::snapshot().breakers[0].failures_in_a_row, 0);
}

#[alone]
#[test]
fn a_failure_from_before_a_reset_is_stale_and_a_panic_counts_for_nothing() {
    let breaker = Breaker::named("db")
        .configure(BreakerConfig::new().failures(1))
        .clone();
    succeed(2);
    let service = Flaky::failing(1);
    query(&mut || {
        service
            .call()
            .inspect_err(|_| (breaker.force_open(), breaker.reset()).1)
    })
    .unwrap();
    std::panic::catch_unwind(|| query(&mut || panic!("on purpose"))).unwrap_err();
    assert_eq!(breaker.state(), BreakerState::Closed);
}

#[alone]
#[test]
fn a_busy_threads_calls_are_each_counted_once() {
    Breaker::named("db").force_closed();
    Budget::named("db").configure(
        BudgetConfig::new()
            .ratio(0.01)
            .min_calls(0)
            .window(secs(3_600)),
    );
    succeed(49_900);
    let retries: u32 = (0..200).map(|_| attempts_of_a_failing_call() - 1).sum();
    assert_eq!(retries, 501);
}

#[alone]
#[test]
fn a_call_after_a_pause_draws_nothing_on_the_busy_spell_before_it() {
    Breaker::named("db").force_closed();
    for (calls, successes_after_the_pause) in [(100, 0), (20_000, 0), (20_031, 3)] {
        Budget::named("db").configure(BudgetConfig::new().ratio(0.1).min_calls(0).window(ms(600)));
        succeed(calls);
        sleep(ms(700));
        succeed(successes_after_the_pause);
        assert_eq!(attempts_of_a_failing_call(), 2, "{calls}");
    }
}

#[alone]
#[test]
fn a_slow_call_of_a_busy_thread_still_reaches_back_to_its_start() {
    Breaker::named("db").force_closed();
    Budget::named("db").configure(BudgetConfig::new().ratio(0.1).min_calls(0).window(ms(600)));
    succeed(5_000);
    let service = Flaky::dead();
    let slow_at_first = &mut || {
        if service.runs() == 0 {
            succeed(200);
            sleep(ms(700));
        }
        service.call()
    };
    query(slow_at_first).unwrap_err();
    assert_eq!(service.runs(), 4);
}
