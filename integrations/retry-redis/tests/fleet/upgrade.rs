//! A store that members of version 0.1 use too.

use std::thread::sleep;

use redis::{Commands, Script};
use retry_runtime::{LimiterConfig, retrying};

use crate::harness::{Server, Worker, rates, secs};
use crate::pauses::{meet_hints, runs};
use crate::{KEY, join, soon};

fn load(server: &Server, sample: &str) {
    let mut store = server.connect();
    let (seconds, micros): (i64, i64) = redis::cmd("TIME").query(&mut store).unwrap();
    let filled_in = |piece: &str| match piece.strip_prefix("now") {
        Some(offset) => {
            (seconds * 1_000 + micros / 1_000 + offset.parse::<i64>().unwrap()).to_string()
        }
        None => piece.to_owned(),
    };
    for line in String::from_iter(sample.split(['{', '}']).map(filled_in)).lines() {
        let (field, value) = line.split_once(' ').unwrap();
        store.hset::<_, _, _, ()>(KEY, field, value).unwrap();
    }
}

/// One exchange of a busy member of that version, by its own script. It gives the share, the pause,
/// and the skipped entries.
fn exchange_as_before(server: &Server, held: i64, pause_ms: u64) -> (i64, u64, u64) {
    let script = Script::new(include_str!("../stored/exchange_of_format_1.lua"));
    script
        .key(KEY)
        .arg(("member:former", 1_000_000, held, pause_ms))
        .invoke(&mut server.connect())
        .unwrap()
}

#[test]
#[ignore = "needs redis-server"]
fn the_stored_sample_of_format_1_is_read() {
    let server = Server::start();
    load(&server, include_str!("../stored/format_1.txt"));
    let (limiter, _fleet) = join(&server, LimiterConfig::new().rate(100, secs(1.0)));
    assert!(soon(|| limiter.paused_for() > secs(55.0)));
    let summary: String = server.connect().hget(KEY, "summary:1").unwrap();
    // The expired member is gone. The one that wants all gets what the modest one and the idle
    // newcomer leave.
    assert_eq!(
        Vec::from_iter(summary.split(' ').skip(2).take(4)),
        ["3", "866666", "0", "633334"]
    );
    assert!(matches!(
        exchange_as_before(&server, -1, 0),
        (_, 50_000..=60_000, 0)
    ));
}

#[test]
#[ignore = "needs redis-server"]
fn and_that_with_keys_and_debts_by_both_versions() {
    let server = Server::start();
    load(&server, include_str!("../stored/format_1_with_keys.txt"));
    assert!(matches!(
        exchange_as_before(&server, -1, 0),
        (_, 50_000..=60_000, 0)
    ));
    let (limiter, _fleet) = join(&server, LimiterConfig::new());
    assert_eq!(runs(&limiter), [false, false, true]);
}

#[test]
#[ignore = "needs redis-server"]
fn and_that_with_a_debt_for_each_quota() {
    let server = Server::start();
    load(&server, include_str!("../stored/format_1_with_quotas.txt"));
    let (limiter, _fleet) = join(&server, LimiterConfig::new().cost_rate(1_000, secs(60.0)));
    let call =
        |_: &u32| retrying!(limiter = limiter, cost = 100, deadline = "2s", || Some(())).is_some();
    assert_eq!((0..10).take_while(call).count(), 4);
}

#[test]
#[ignore = "needs redis-server"]
fn both_versions_split_the_rate() {
    let (server, mut held) = (Server::start(), -1);
    let mut workers = [Worker::start(&server.url())];
    workers[0].tell("busy");
    let mut take_part = |seconds: u32| {
        for _ in 0..4 * seconds {
            held = exchange_as_before(&server, held, 0).0;
            sleep(secs(0.25));
        }
        held
    };
    take_part(3);
    let (held, rate) = std::thread::scope(|threads| {
        let former = threads.spawn(|| take_part(3));
        let rate = rates("beside a member of version 0.1", &workers, 2.5)[0];
        (former.join().unwrap(), rate)
    });
    assert!(held == 500_000 && (42.0..=55.0).contains(&rate), "{held}");
}

#[test]
#[ignore = "needs redis-server"]
fn and_hear_of_each_others_pauses() {
    let server = Server::start();
    let (limiter, _fleet) = join(&server, LimiterConfig::new());
    meet_hints(&limiter, None);
    assert!(soon(|| exchange_as_before(&server, -1, 0).1 > 50_000));
    assert_eq!(runs(&limiter), [false, true, true]);
    exchange_as_before(&server, -1, 100_000);
    assert!(soon(|| runs(&limiter) == [false; 3]));
}
