//! Members that come and go, and those that wake up.

use std::thread::{scope, sleep};
use std::time::Instant;

use retry_runtime::{Limiter, LimiterConfig, retrying};

use crate::harness::{Server, secs};
use crate::{join, soon};

fn call(limiter: &Limiter, cost: u32) -> bool {
    retrying!(limiter = limiter, cost = cost, deadline = "1s", || Some(())).is_some()
}

#[test]
#[ignore = "needs redis-server"]
fn short_jobs_share_one_call_a_minute_in_turn_and_at_once() {
    let ([first, second], config) = (
        [(); 2].map(|()| Server::start()),
        LimiterConfig::new().rate(1, secs(60.0)),
    );
    let job = |server| {
        let (limiter, _membership) = join(server, config);
        call(&limiter, 1)
    };
    assert_eq!((0..10).filter(|_| job(&first)).count(), 1);
    let at_once = scope(|threads| {
        [(); 10]
            .map(|()| threads.spawn(|| job(&second)))
            .map(|job| job.join().unwrap())
    });
    assert_eq!(
        at_once.into_iter().filter(|has_called| *has_called).count(),
        1
    );
}

#[test]
#[ignore = "needs redis-server"]
fn a_job_that_makes_no_call_uses_up_no_turn() {
    let (server, config) = (Server::start(), LimiterConfig::new().rate(1, secs(60.0)));
    (0..3).for_each(|_| drop(join(&server, config)));
    let (limiter, _membership) = join(&server, config);
    assert!(call(&limiter, 1));
}

#[test]
#[ignore = "needs redis-server"]
fn what_a_member_has_used_of_a_quota_goes_to_no_other_while_it_stays_or_after_it_has_left() {
    let (server, config) = (
        Server::start(),
        LimiterConfig::new().cost_rate(1_000, secs(60.0)),
    );
    let spend = |limiter: &Limiter| 10 * (0..200).take_while(|_| call(limiter, 10)).count();
    let (first, membership) = join(&server, config);
    assert_eq!(spend(&first), 1_000);
    let (second, _membership) = join(&server, config);
    assert!(spend(&second) <= 100);
    drop(membership);
    let (third, _membership) = join(&server, config);
    assert_eq!(spend(&third), 0);
}

#[test]
#[ignore = "needs redis-server"]
fn an_idle_fleet_serves_a_burst_that_fits_its_deadline() {
    let server = Server::start();
    let fleet = [(); 10].map(|()| join(&server, LimiterConfig::new().rate(100, secs(1.0))));
    sleep(secs(3.0));
    let call = || retrying!(limiter = fleet[0].0, deadline = "10s", || Some(()));
    let results = scope(|threads| {
        [(); 400]
            .map(|()| threads.spawn(call))
            .map(|call| call.join().unwrap())
    });
    assert_eq!(results.into_iter().flatten().count(), 400);
}

#[test]
#[ignore = "needs redis-server"]
fn a_newcomer_makes_no_call_in_a_pause_also_after_the_store_has_lost_its_key() {
    let server = Server::start();
    let (first, _membership) = join(&server, LimiterConfig::new());
    first.pause(secs(600.0));
    let is_told = || {
        redis::cmd("HEXISTS")
            .arg(&[crate::KEY, "pause"])
            .query(&mut server.connect())
            .unwrap()
    };
    for _ in 0..2 {
        assert!(soon(is_told));
        let (newcomer, membership) = join(&server, LimiterConfig::new());
        assert!(!call(&newcomer, 1) && newcomer.paused_for() > secs(500.0));
        drop(membership);
        redis::cmd("FLUSHALL").exec(&mut server.connect()).unwrap();
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_member_that_has_left_holds_each_quota_for_its_own_period() {
    let config = LimiterConfig::new()
        .cost_rate(1_000, secs(1.0))
        .cost_rate(1_000_000, secs(86_400.0));
    let server = Server::start();
    for _ in 0..2 {
        let (limiter, _membership) = join(&server, config);
        assert!(
            retrying!(limiter = limiter, cost = 1_000, deadline = "20s", || Some(
                ()
            ))
            .is_some()
        );
    }
}

#[test]
#[ignore = "needs redis-server"]
fn calls_that_cost_more_than_a_share_take_turns_within_the_quota() {
    let server = Server::start();
    let fleet = [(); 4].map(|()| join(&server, LimiterConfig::new().cost_rate(1_000, secs(3.0))));
    sleep(secs(2.0));
    let call = |limiter: &Limiter| {
        retrying!(limiter = limiter, cost = 400, deadline = "60s", || Some(
            Instant::now()
        ))
        .unwrap()
    };
    let twice = |limiter| move || [call(limiter), call(limiter)];
    let starts = scope(|threads| {
        fleet
            .each_ref()
            .map(|(limiter, _)| threads.spawn(twice(limiter)))
            .map(|it| it.join().unwrap())
    });
    let mut starts = starts.concat();
    starts.sort();
    // A second is left for threads that run late.
    assert!(
        starts
            .windows(3)
            .all(|three| three[2] - three[0] > secs(2.0)),
        "{starts:?}"
    );
}

#[test]
#[ignore = "needs redis-server"]
fn newcomers_to_a_large_fleet_take_turns_too() {
    let (server, config) = (Server::start(), LimiterConfig::new().rate(1, secs(60.0)));
    let fleet = [(); 48].map(|()| join(&server, config));
    sleep(secs(2.0));
    let called = scope(|threads| {
        fleet
            .each_ref()
            .map(|(limiter, _)| threads.spawn(|| call(limiter, 1)))
            .map(|it| it.join().unwrap())
    });
    assert_eq!(
        called.into_iter().filter(|has_called| *has_called).count(),
        1
    );
}
