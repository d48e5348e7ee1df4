//! Every interleaving of a few threads through the real gate, board and circuit.

use std::borrow::Cow;
use std::time::Duration;

use loom::thread::{JoinHandle, spawn};

use super::*;

const COOLDOWN: Duration = Duration::from_secs(3600);

fn breaker(failures: u32) -> Breaker {
    Breaker::new("model", BreakerConfig::new().failures(failures).cooldown(COOLDOWN))
}

fn gate(breaker: &Breaker) -> Gate {
    Gate::new(Cow::Owned(breaker.clone()), None)
}

fn admitted(breaker: &Breaker) -> Gate {
    let mut gate = gate(breaker);
    gate.admit().unwrap();
    gate
}

fn spawn_result(mut gate: Gate, failed: bool) -> JoinHandle<()> {
    spawn(move || gate.record(failed))
}

/// Opened long before the clock's origin, so that its cooldown is over.
fn cooled_down() -> Breaker {
    let breaker = breaker(1);
    let ticket = breaker.pass().unwrap().ticket();
    breaker.0.board.record(None, ticket, true, clock::Moment::LONG_AGO);
    breaker
}

#[test]
fn one_of_three_racers_gets_the_probe_slot() {
    loom::model(|| {
        let breaker = cooled_down();
        let racers = [(); 3].map(|()| {
            let mut gate = gate(&breaker);
            spawn(move || (gate.admit().is_ok(), gate))
        });
        let results = racers.map(|racer| racer.join().unwrap());
        assert_eq!(results.iter().filter(|(admitted, _)| *admitted).count(), 1);
    });
}

#[test]
fn racing_failures_open_it_once() {
    loom::model(|| {
        let breaker = breaker(2);
        let racers = [(); 3].map(|()| admitted(&breaker)).map(|gate| spawn_result(gate, true));
        racers.into_iter().for_each(|racer| racer.join().unwrap());
        assert_eq!((breaker.state(), breaker.stats().openings), (BreakerState::Open, 1));
    });
}

#[test]
fn a_racing_success_never_closes_it() {
    loom::model(|| {
        let breaker = breaker(1);
        let mut failing = admitted(&breaker);
        let mut other = gate(&breaker);
        let racer = spawn(move || other.admit().map(|()| other.record(false)));
        failing.record(true);
        let _ = racer.join().unwrap();
        assert!(gate(&breaker).admit().is_err());
    });
}

#[test]
fn a_dropped_probe_frees_its_slot() {
    loom::model(|| {
        let breaker = cooled_down();
        let probe = admitted(&breaker);
        let mut other = gate(&breaker);
        let racers = [spawn(move || drop(probe)), spawn(move || drop(other.admit()))];
        racers.into_iter().for_each(|racer| racer.join().unwrap());
        assert!(gate(&breaker).admit().is_ok());
    });
}

#[test]
fn a_good_probe_never_undoes_force_open() {
    loom::model(|| {
        let breaker = cooled_down();
        let racer = spawn_result(admitted(&breaker), false);
        breaker.force_open();
        racer.join().unwrap();
        assert!(gate(&breaker).admit().is_err());
    });
}
