//! Calls that are made inside a probe.

use std::io;
use std::pin::pin;

use retry_runtime::BreakerState::{Closed, HalfOpen, Open};
use retry_runtime::on::Transient;
use retry_runtime::{Breaker, BreakerConfig};
use support::*;

/// Leaves that key of that breaker open.
fn trip(breaker: &str, key: u32) {
    #[retry(max = 99, base = "0s", breaker = breaker, key = key)]
    fn fail(breaker: &Breaker, key: u32) -> Option<()> {
        None
    }
    fail(&Breaker::named(breaker), key);
}

#[both]
async fn a_transaction_and_its_queries_are_one_probe_that_the_real_answer_decides() {
    #[retry(base = "0s", on = Transient, breaker = "db")]
    async fn query(service: &Flaky) -> io::Result<u32> {
        service.call()
    }
    #[retry(base = "0s", on = Transient, breaker = "db", nested = "outer")]
    async fn transaction(service: &Flaky) -> io::Result<u32> {
        query(service).await?;
        query(service).await
    }
    let sandbox = Sandbox::enter();
    let breaker = Breaker::named("db")
        .configure(BreakerConfig::new().failures(1).successes(2))
        .clone();
    transaction(&Flaky::dead()).await.unwrap_err();
    for (service, state, requests) in [
        (Flaky::dead(), Open, 1),
        (Flaky::failing(0), HalfOpen, 2),
        (Flaky::failing(0), Closed, 2),
    ] {
        sandbox.advance(secs(30));
        assert_eq!(transaction(&service).await.is_ok(), state != Open);
        assert_eq!((breaker.state(), service.runs()), (state, requests));
    }
}

#[both]
async fn only_the_outermost_outcome_is_recorded_also_past_a_cooldown() {
    #[retry(base = "20s", jitter = "none", breaker = "db", key = 1_u32)]
    async fn query(service: &Flaky) -> Option<u32> {
        service.call().ok()
    }
    #[retry(max = 0, breaker = "db", key = 1_u32)]
    async fn transaction(service: &Flaky, commits: bool) -> Option<u32> {
        Some(query(service).await.expect("it is admitted")).filter(|_| commits)
    }
    let sandbox = Sandbox::enter();
    trip("db", 1);
    for (commits, state) in [(false, Open), (true, Closed)] {
        sandbox.advance(secs(30));
        transaction(&Flaky::failing(3), commits).await;
        assert_eq!(Breaker::named("db").state_of(1_u32), state);
    }
}

#[test]
fn probes_of_other_breakers_and_keys_may_stand_in_between() {
    #[retry(max = 0, breaker = Breaker::named(path[0].0), key = path[0].1)]
    fn visit(path: &[(&str, u32)]) -> Option<()> {
        if path.len() == 1 {
            Some(())
        } else {
            visit(&path[1..])
        }
    }
    let sandbox = Sandbox::enter();
    let circuits = [("a", 1), ("b", 1), ("a", 2), ("b", 2), ("c", 1)];
    circuits
        .iter()
        .for_each(|(breaker, key)| trip(breaker, *key));
    sandbox.advance(secs(30));
    assert_eq!(visit(&[circuits, circuits].concat()), Some(()));
    assert!(
        circuits
            .iter()
            .all(|(breaker, key)| Breaker::named(breaker).state_of(key) == Closed)
    );

    trip("a", 1);
    sandbox.advance(secs(30));
    trip("a", 2);
    assert_eq!(
        visit(&[("a", 1), ("a", 2)]),
        None,
        "another key is not part of the probe"
    );
}

#[test]
fn a_sibling_is_not_part_of_a_probe_and_force_open_stops_what_is() {
    #[retry(max = 0, breaker = "db", key = 1_u32)]
    fn query() -> Option<()> {
        Some(())
    }
    #[retry(max = 0, breaker = "db", key = 1_u32, keep(admitted))]
    async fn transaction(admitted: &mut Vec<bool>) -> Option<()> {
        for _ in 0..3 {
            admitted.push(query().is_some());
            tokio::task::yield_now().await;
        }
        Some(())
    }
    let (sandbox, mut admitted) = (Sandbox::enter(), Vec::new());
    trip("db", 1);
    sandbox.advance(secs(30));
    {
        let mut probe = pin!(transaction(&mut admitted));
        assert!((0..2).all(|_| poll_once(probe.as_mut()).is_pending() && query().is_none()));
        Breaker::named("db").force_open();
        assert!(poll_once(probe).is_pending());
    }
    assert_eq!(admitted, [true, true, false]);
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_spawns_its_query_gets_room_for_it() {
    #[retry(max = 0, breaker = "db", key = 1_u32)]
    async fn query(is_up: bool) -> io::Result<()> {
        if is_up {
            Ok(())
        } else {
            Err(io::ErrorKind::ConnectionRefused.into())
        }
    }
    #[retry(max = 0, idempotent = true, breaker = "db", key = 1_u32, when = |error| is_all_retried || error.kind() != io::ErrorKind::Other)]
    async fn transaction(is_up: bool, is_all_retried: bool) -> io::Result<()> {
        tokio::spawn(query(is_up)).await?
    }
    for is_all_retried in [false, true] {
        let sandbox = Sandbox::enter();
        trip("db", 1);
        for (is_up, state) in [(false, Open), (true, Closed)] {
            sandbox.advance(secs(30));
            assert!(transaction(is_up, is_all_retried).await.is_err());
            assert_eq!(transaction(is_up, is_all_retried).await.is_ok(), is_up);
            assert_eq!(Breaker::named("db").state_of(1_u32), state);
        }
    }
}
