//! A breaker with more keys than it can hold.

use retry_runtime::BreakerState::{Closed, Open};
use retry_runtime::{Breaker, BreakerConfig, stats};
use support::*;

#[retry(max = max, base = "0s", breaker = "hosts", key = host)]
fn poll(host: u32, max: u32, service: &Flaky) -> Option<u32> {
    service.call().ok()
}

fn with_room_for(max_keys: usize) -> (Sandbox, Breaker) {
    (
        Sandbox::enter(),
        Breaker::named("hosts")
            .configure(BreakerConfig::new().cooldown(secs(30)).max_keys(max_keys))
            .clone(),
    )
}

fn open_keys() -> u64 {
    stats::snapshot().breakers[0].open_keys
}

#[test]
fn keys_that_have_expired_make_room_before_any_in_use() {
    let ((sandbox, breaker), down) = (with_room_for(1_024), Flaky::dead());
    (0..1_024).for_each(|host| assert!(poll(host, 9, &down).is_none()));
    sandbox.advance(secs(299));
    poll(0, 0, &down);
    sandbox.advance(secs(1));
    for _ in 0..5 {
        (2_000..3_023).for_each(|host| assert!(poll(host, 0, &down).is_none()));
    }
    assert!(
        (2_000..3_023_u32)
            .chain([0])
            .all(|host| breaker.state_of(host) == Open)
    );
}

#[test]
fn healthy_keys_crowd_out_none_that_fails() {
    for config in [
        BreakerConfig::new(),
        BreakerConfig::new().failure_rate(0.5).min_calls(5),
    ] {
        let (_sandbox, breaker) = with_room_for(1);
        breaker.configure(config.max_keys(8));
        for _ in 0..5 {
            assert_eq!(breaker.state_of(0_u32), Closed);
            poll(0, 0, &Flaky::dead());
            (1..100).for_each(|host| assert!(poll(host, 0, &Flaky::failing(0)).is_some()));
        }
        assert_eq!(breaker.state_of(0_u32), Open);
    }
}

#[test]
fn one_host_too_many_costs_about_one_hosts_protection() {
    let requests = |hosts: u32| {
        let (_sandbox, down) = (Sandbox::enter(), Flaky::dead());
        (0..20 * hosts).for_each(|step| assert!(poll(step % hosts, 3, &down).is_none()));
        down.runs()
    };
    assert_eq!(requests(1_024), 5_120);
    assert!(requests(1_025) < 5_400, "{}", requests(1_025));
}

#[test]
fn past_max_keys_about_max_keys_stay_protected_in_any_order() {
    let orders: [fn(&mut Vec<u32>, &mut Rng); 3] = [
        |_, _| {},
        |hosts, _| hosts.reverse(),
        |hosts, rng| hosts.sort_by_cached_key(|_| rng.random::<u32>()),
    ];
    for (hosts, max) in [65, 128, 640]
        .into_iter()
        .flat_map(|hosts| [(hosts, 0), (hosts, 3), (hosts, 9)])
    {
        for (index, reorder) in orders.into_iter().enumerate() {
            let (_room, mut rng, mut order) = (with_room_for(64), rng(1), Vec::from_iter(0..hosts));
            let mut spared = || {
                reorder(&mut order, &mut rng);
                let down = Flaky::dead();
                order
                    .iter()
                    .map(|host| (down.runs(), poll(*host, max, &down), down.runs()))
                    .filter(|(before, _, after)| before == after)
                    .count()
            };
            let fewest = (0..25).map(|_| spared()).skip(10).min().unwrap();
            assert!(
                fewest >= 52,
                "{fewest} of {hosts} hosts with max = {max}, order {index}"
            );
        }
    }
}

#[test]
fn busy_keys_that_start_to_fail_get_in_among_keys_that_are_seldom_used() {
    for max in [0, 9] {
        let ((_sandbox, breaker), down) = (with_room_for(256), Flaky::dead());
        (100..400).for_each(|host| assert!(poll(host, max, &down).is_none()));
        for round in 0..100 {
            [0, 1, 2, 1_000 + round]
                .into_iter()
                .for_each(|host| assert!(poll(host, 0, &down).is_none()));
        }
        assert_eq!([0, 1, 2_u32].map(|host| breaker.state_of(host)), [Open; 3]);
    }
}

#[test]
fn so_does_a_whole_new_outage_that_fits() {
    for max in [0, 9] {
        let ((_sandbox, breaker), down) = (with_room_for(256), Flaky::dead());
        (1_000..1_256).for_each(|host| assert!(poll(host, max, &down).is_none()));
        (0..12 * 200).for_each(|step| assert!(poll(step % 200, 0, &down).is_none()));
        assert!((0..200_u32).all(|host| breaker.state_of(host) == Open));
    }
}

#[tokio::test(start_paused = true)]
async fn more_keys_in_flight_than_fit_lose_no_outcomes() {
    #[retry(max = 0, timeout = "1s", breaker = "hosts", key = host)]
    async fn hang(host: u32) -> Option<()> {
        std::future::pending().await
    }
    let _sandbox = Sandbox::with_executor_clock();
    Breaker::named("hosts").configure(BreakerConfig::new().max_keys(64));
    for _ in 0..5 {
        futures::future::join_all((0..200).map(hang)).await;
    }
    assert!(open_keys() >= 52, "{}", open_keys());
}

#[test]
fn lowering_max_keys_takes_effect_at_once() {
    let (_sandbox, breaker) = with_room_for(10);
    (0..10).for_each(|host| {
        assert!(poll(host, if host < 5 { 9 } else { 0 }, &Flaky::dead()).is_none())
    });
    breaker.configure(BreakerConfig::new().max_keys(3));
    assert_eq!((open_keys(), breaker.state_of(4_u32)), (3, Open));
}
