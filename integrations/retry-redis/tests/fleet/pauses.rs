//! Whom a pause reaches.

use std::io;
use std::thread::sleep;
use std::time::Instant;

use retry_runtime::http::HttpError;
use retry_runtime::{Limiter, LimiterConfig, retrying};

use crate::harness::{Server, Worker, secs};
use crate::{join, soon};

pub fn call(limiter: &Limiter, key: Option<&str>, answer: fn() -> io::Result<()>) -> bool {
    match key {
        Some(key) => retrying!(
            max = 0,
            limiter = limiter,
            limiter_key = key,
            deadline = "2s",
            || answer()
        )
        .is_ok(),
        None => retrying!(max = 0, limiter = limiter, deadline = "2s", || answer()).is_ok(),
    }
}

/// The service refuses everything, for a minute.
pub fn meet_hints(limiter: &Limiter, key: Option<&str>) {
    (0..50).for_each(|_| {
        _ = call(limiter, key, || {
            Err(HttpError::new(429).retry_after("60").into())
        })
    });
}

pub fn runs(limiter: &Limiter) -> [bool; 3] {
    [None, Some("a"), Some("b")].map(|key| call(limiter, key, || Ok(())))
}

#[test]
#[ignore = "needs redis-server"]
fn a_pause_reaches_the_same_calls_in_every_member() {
    for (key, expected) in [
        (None, [false, true, true]),
        (Some("a"), [true, false, true]),
    ] {
        let server = Server::start();
        let [(here, _first), (there, _second)] =
            [(); 2].map(|()| join(&server, LimiterConfig::new()));
        meet_hints(&here, key);
        assert!(soon(|| !there.usage().pauses.is_empty()));
        sleep(secs(0.6));
        assert_eq!([runs(&here), runs(&there)], [expected; 2]);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_process_that_is_paused_and_exits_always_tells_the_fleet() {
    let server = Server::start();
    for _ in 0..10 {
        Worker::start(&server.url()).pause_and_exit();
        assert!(
            redis::cmd("HEXISTS")
                .arg(&[crate::KEY, "pause"])
                .query::<bool>(&mut server.connect())
                .unwrap()
        );
        redis::cmd("FLUSHALL").exec(&mut server.connect()).unwrap();
    }
}

#[test]
#[ignore = "needs redis-server"]
fn leaving_does_not_wait_for_a_store_that_hangs() {
    let server = Server::start();
    let (_, membership) = join(&server, LimiterConfig::new());
    server.signal("-STOP");
    let start = Instant::now();
    drop(membership);
    println!("leaving took {:?}", start.elapsed());
    // An exchange that waits for the store takes two seconds to fail twice.
    assert!(start.elapsed() < secs(1.8));
}
