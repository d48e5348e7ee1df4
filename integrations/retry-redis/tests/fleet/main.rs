//! Real processes and a real `redis-server`, on real time. `--nocapture` prints each figure.

mod harness;
mod joining;
mod pauses;
mod upgrade;

use std::thread::sleep;
use std::time::{Duration, Instant};

use harness::{Server, Worker, rates, secs};
use redis::Commands;
use retry_redis::{Fleet, Membership};
use retry_runtime::{Limiter, LimiterConfig, retrying};

const KEY: &str = "retry-runtime:fleet:api";

fn four(server: &Server, busy: usize) -> Vec<Worker> {
    let mut workers = Vec::from_iter((0..4).map(|_| Worker::start(&server.url())));
    workers[..busy]
        .iter_mut()
        .for_each(|worker| worker.tell("busy"));
    sleep(secs(3.0));
    workers
}

/// Within five seconds.
fn soon(mut is_so: impl FnMut() -> bool) -> bool {
    (0..500).any(|_| (sleep(secs(0.01)), is_so()).1)
}

fn join(server: &Server, config: LimiterConfig) -> (Limiter, Membership) {
    let limiter = Limiter::new("api", config);
    (
        limiter.clone(),
        Fleet::new(&server.url()).unwrap().share(limiter).start(),
    )
}

fn total(rates: &[f64]) -> f64 {
    rates.iter().sum()
}

#[test]
#[ignore = "needs redis-server"]
fn busy_processes_share_the_rate_and_take_over_that_of_one_that_is_killed() {
    let server = Server::start();
    let mut workers = four(&server, 4);
    assert!((90.0..=105.0).contains(&total(&rates("all busy", &workers, 3.0))));
    workers.pop();
    sleep(secs(3.5));
    assert!((90.0..=105.0).contains(&total(&rates("3.5 s after one is killed", &workers, 1.5))));
    workers.clear();
    sleep(secs(2.5));
    assert!(!server.connect().exists::<_, bool>(KEY).unwrap());
}

#[test]
#[ignore = "needs redis-server"]
fn a_busy_process_gets_what_idle_ones_leave_until_they_wake() {
    let server = Server::start();
    let mut workers = four(&server, 1);
    assert!(rates("one busy", &workers, 2.0)[0] >= 85.0);
    workers.iter_mut().for_each(|worker| worker.tell("busy"));
    assert!(total(&rates("while the others wake", &workers, 3.0)) < 110.0);
    assert!(
        rates("3 s later", &workers, 2.0)
            .iter()
            .all(|rate| (20.0..=30.0).contains(rate))
    );
}

#[test]
#[ignore = "needs redis-server"]
fn hints_to_one_pause_all_and_do_not_echo() {
    let server = Server::start();
    let mut workers = four(&server, 4);
    workers[0].tell("hint");
    sleep(secs(2.0));
    assert_eq!(
        total(&rates(
            "2 to 4.5 s after the first hint of 5 s",
            &workers,
            2.5
        )),
        0.0
    );
    // The pause counts from the last refusal, which comes after a second of probes.
    sleep(secs(2.2));
    assert!(
        rates("6.7 to 8.2 s", &workers, 1.5)
            .iter()
            .all(|rate| *rate > 15.0)
    );
}

fn outlives(title: &str, trouble: fn(&mut Server), relief: fn(&mut Server)) {
    let mut server = Server::start();
    let mut workers = four(&server, 4);
    trouble(&mut server);
    let during = rates(title, &workers, 4.0);
    assert!(total(&during) < 110.0 && during.iter().all(|rate| *rate > 20.0));
    relief(&mut server);
    assert!((0..3).all(|_| (80.0..110.0).contains(&total(&rates(
        "a second after it",
        &workers,
        1.0
    )))));
    workers[1..]
        .iter_mut()
        .for_each(|worker| worker.tell("idle"));
    sleep(secs(3.0));
    assert!(rates("one busy, afterwards", &workers, 1.0)[0] > 70.0);
    let log = workers.remove(0).log();
    let counts = ["store_lost", "store_back", harness::PASSWORD, "failed"]
        .map(|word| log.matches(word).count());
    assert_eq!(counts, [1, 1, 0, 0], "{log}");
}

#[test]
#[ignore = "needs redis-server"]
fn the_last_shares_hold_while_the_store_is_killed_and_restarts_empty() {
    outlives("the store is killed", Server::kill, Server::restart);
}

#[test]
#[ignore = "needs redis-server"]
fn and_while_it_hangs() {
    outlives(
        "the store hangs",
        |server| server.signal("-STOP"),
        |server| server.signal("-CONT"),
    );
}

#[test]
#[ignore = "needs redis-server"]
fn each_key_has_the_rate_once_for_the_whole_fleet() {
    let server = Server::start();
    let mut workers = Vec::from_iter((0..3).map(|_| Worker::start(&server.url())));
    workers.iter_mut().for_each(|worker| worker.tell("keys"));
    assert!(total(&rates("one of two keys, from the start", &workers, 3.0)) <= 110.0);
    assert!((90.0..=105.0).contains(&total(&rates("one of two keys", &workers, 3.0))));
}

#[test]
#[ignore = "needs redis-server"]
fn it_connects_over_tls() {
    let (folder, issued) = (
        tempfile::tempdir().unwrap(),
        rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap(),
    );
    let certificate = folder.path().join("certificate").display().to_string();
    std::fs::write(&certificate, issued.cert.pem()).unwrap();
    std::fs::write(
        folder.path().join("key"),
        issued.signing_key.serialize_pem(),
    )
    .unwrap();
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let tls = format!(
        "--bind 127.0.0.1 --tls-port {port} --tls-cert-file certificate --tls-key-file key \
         --tls-auth-clients no"
    );
    let server = Server::start_in(folder, &Vec::from_iter(tls.split(' ')));
    let url = format!("rediss://:{}@127.0.0.1:{port}", harness::PASSWORD);

    let trusting = Worker::start_with(&url, &[("SSL_CERT_FILE", &certificate)]);
    assert!(soon(|| server.connect().exists(KEY).unwrap()));
    let doubting = Worker::start(&url);
    sleep(secs(2.0));
    let log = doubting.log();
    assert!(
        log.contains("store_lost")
            && log.contains("certificate")
            && !trusting.log().contains("WARN"),
        "{log}"
    );
}

#[test]
#[ignore = "needs redis-server"]
fn a_missing_permission_is_logged_with_its_cause_and_the_readmes_are_enough() {
    let (server, readme) = (Server::start(), include_str!("../../README.md"));
    let needed = readme
        .split('`')
        .find(|text| text.starts_with("~retry-runtime"))
        .unwrap();
    let logs = [
        ("poor", "~* +@read +@write +@scripting", 0),
        ("rich", needed, 1),
    ]
    .map(|(user, rules, database)| {
        let mut command = redis::cmd("ACL");
        command
            .arg(&["SETUSER", user, "on", &format!(">{}", harness::PASSWORD)])
            .arg(Vec::from_iter(rules.split(' ')));
        command.exec(&mut server.connect()).unwrap();
        let mut worker = Worker::start(&format!("{}&user={user}&db={database}", server.url()));
        worker.tell("hint");
        sleep(secs(2.0));
        worker.log()
    });
    assert!(
        logs[0].contains("store_lost") && logs[0].contains("can't run this command"),
        "{}",
        logs[0]
    );
    assert!(
        !logs[1].contains("store_lost") && !logs[0].contains(harness::PASSWORD),
        "{}",
        logs[1]
    );
}

#[test]
#[ignore = "needs redis-server"]
fn entries_that_are_unreadable_or_of_a_later_format_are_skipped_with_one_warning() {
    let server = Server::start();
    let entries: [(&str, &[u8]); 5] = [
        ("member:later", b"2 1000000 1000000 99999999999999"),
        ("member:garbled", b"1 \xff -5"),
        ("member:huge", b"1 1 99999999999999999999999 1"),
        ("pause", b"for ever"),
        ("summary:1", b""),
    ];
    server
        .connect()
        .hset_multiple::<_, _, _, ()>(KEY, &entries)
        .unwrap();
    let mut workers = vec![Worker::start(&server.url())];
    workers[0].tell("busy");
    sleep(secs(1.0));
    assert!(rates("alone among bad entries", &workers, 2.0)[0] > 85.0);
    assert_eq!(workers.remove(0).log().matches("WARN").count(), 1);
}

#[test]
fn before_any_contact_the_expected_share_holds_when_there_is_no_store() {
    let (folder, limiter) = (
        tempfile::tempdir().unwrap(),
        Limiter::new("api", LimiterConfig::new().rate(1_000, secs(1.0))),
    );
    let fleet = Fleet::new(&format!("redis+unix://{}/absent", folder.path().display())).unwrap();
    let (_fleet, start) = (
        fleet.share(limiter.clone()).expected_members(50).start(),
        Instant::now(),
    );
    assert!((0..5).all(|_| retrying!(limiter = limiter, || Some(())).is_some()));
    assert!(start.elapsed() >= Duration::from_millis(200));
}

#[test]
fn a_bad_url_is_an_error_without_its_password() {
    for url in [
        "",
        "cache:6379",
        "http://:hunter2@cache",
        "redis://:hunter2@cache:port",
        "redis://:hunter2@cache/x",
    ] {
        let error = Fleet::new(url).unwrap_err();
        assert!(
            error.to_string().contains("redis://")
                && !format!("{error} {error:?}").contains("hunter2")
        );
    }
    assert!(!format!("{:?}", Fleet::new(" redis://:hunter2@cache\n").unwrap()).contains("hunter2"));
}
