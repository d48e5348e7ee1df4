//! Every interleaving of a few threads through the real permit, state and circuit.

use std::time::Duration;

use loom::thread::{JoinHandle, spawn};

use super::config::BreakerConfig;
use super::flakiness;
use super::guard::BreakerGuard;
use super::handle::Breaker;
use super::permit::Outcome::{self, Answered, Failed, RateLimited};
use super::permit::Permit;
use crate::engine::events::guards::{BreakerState, BreakerView};
use crate::engine::guard::{Guard, Turn};
use crate::engine::time::clock::Moment;

const COOLDOWN: Duration = Duration::from_secs(3600);

/// Leaked, so that its permits can move to other threads.
fn breaker(failures: u32) -> &'static Breaker {
    let config = BreakerConfig::new().failures(failures).cooldown(COOLDOWN);
    Box::leak(Box::new(Breaker::new("model", config)))
}

fn admit(breaker: &'static Breaker) -> Result<BreakerGuard<'static>, ()> {
    let mut guard = BreakerGuard::new(breaker, None);
    guard.take_permit(Turn::First).map(|()| guard).map_err(drop)
}

fn spawn_end(mut guard: BreakerGuard<'static>, outcome: Outcome) -> JoinHandle<()> {
    spawn(move || guard.end(outcome))
}

/// Opened long before the clock's origin, so that its cooldown is over.
fn cooled_down() -> &'static Breaker {
    let breaker = breaker(1);
    let permit = admit(breaker).unwrap();
    breaker.update(|state, _| state.record(None, &permit.permit, Failed, Moment::LONG_AGO));
    breaker
}

#[test]
fn one_of_three_racers_gets_the_probe_slot() {
    loom::model(|| {
        let breaker = cooled_down();
        let results = [(); 3]
            .map(|()| spawn(move || admit(breaker)))
            .map(|racer| racer.join().unwrap());
        assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 1);
    });
}

#[test]
fn racing_failures_open_it_once() {
    loom::model(|| {
        let breaker = breaker(2);
        let racers = [(); 3]
            .map(|()| admit(breaker).unwrap())
            .map(|permit| spawn_end(permit, Failed));
        racers.into_iter().for_each(|racer| racer.join().unwrap());
        assert_eq!(
            (breaker.state(), breaker.stats().openings),
            (BreakerState::Open, 1)
        );
    });
}

#[test]
fn a_racing_success_never_closes_it() {
    loom::model(|| {
        let breaker = breaker(1);
        let mut failing = admit(breaker).unwrap();
        let racer = spawn(move || admit(breaker).map(|mut permit| permit.end(Answered)));
        failing.end(Failed);
        let _ = racer.join().unwrap();
        assert!(admit(breaker).is_err());
    });
}

#[test]
fn a_dropped_probe_frees_its_slot() {
    loom::model(|| {
        let breaker = cooled_down();
        let probe = admit(breaker).unwrap();
        let racers = [
            spawn(move || drop(probe)),
            spawn(move || drop(admit(breaker))),
        ];
        racers.into_iter().for_each(|racer| racer.join().unwrap());
        assert!(admit(breaker).is_ok());
    });
}

#[test]
fn a_good_probe_never_undoes_force_open() {
    loom::model(|| {
        let breaker = cooled_down();
        let racer = spawn_end(admit(breaker).unwrap(), Answered);
        breaker.force_open();
        racer.join().unwrap();
        assert!(admit(breaker).is_err());
    });
}

fn default_breaker(outcomes: &[Outcome]) -> &'static Breaker {
    let breaker = breaker(1);
    breaker.configure(BreakerConfig::new().cooldown(COOLDOWN));
    outcomes
        .iter()
        .for_each(|outcome| admit(breaker).unwrap().end(*outcome));
    breaker
}

#[test]
fn a_racing_refusal_for_rate_neither_lengthens_nor_ends_a_run() {
    loom::model(|| {
        let breaker = default_breaker(&[Failed; 3]);
        let racers =
            [Failed, RateLimited].map(|outcome| spawn_end(admit(breaker).unwrap(), outcome));
        racers.into_iter().for_each(|racer| racer.join().unwrap());
        admit(breaker).unwrap().end(Failed);
        assert_eq!(breaker.state(), BreakerState::Open);
    });
}

#[test]
fn successes_that_race_without_the_lock_all_count_towards_the_end_of_a_flaky_spell() {
    loom::model(|| {
        let breaker = default_breaker(&[Failed, Answered, Failed, Answered]);
        breaker.update(|state, _| state.add_successes(flakiness::LONG_HEALTH - 2));
        let racers = [(); 2].map(|()| spawn_end(admit(breaker).unwrap(), Answered));
        breaker.update(|_, _| ());
        racers.into_iter().for_each(|racer| racer.join().unwrap());
        (0..5).for_each(|_| admit(breaker).unwrap().end(Failed));
        assert_eq!(breaker.state(), BreakerState::Open);
    });
}

#[test]
fn a_racing_failure_never_undoes_force_closed() {
    loom::model(|| {
        let breaker = breaker(1);
        let racer = spawn(move || admit(breaker).map(|mut permit| permit.end(Failed)));
        breaker.force_closed();
        let _ = racer.join().unwrap();
        assert!(admit(breaker).is_ok());
    });
}

#[test]
fn a_call_inside_a_probe_is_admitted_while_a_racer_is_not() {
    use crate::engine::scope::{Inheritance, inherited};
    loom::model(|| {
        let (breaker, mut inherited) = (cooled_down(), inherited());
        let mut probe = admit(breaker).unwrap();
        // loom's threads share one real thread's locals, so the racer is told that it is outside.
        let racer = spawn(|| {
            breaker.update(|state, now| state.admit(None, &mut Permit::default(), |_| false, now))
        });
        probe.pass_down(&mut inherited);
        let scope = Inheritance::new(|here| *here = inherited);
        admit(breaker).unwrap().end(Failed);
        drop(scope);
        assert!(racer.join().unwrap().is_err());
        probe.end(Answered);
        assert_eq!(breaker.state(), BreakerState::Closed);
    });
}
