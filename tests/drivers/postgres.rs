//! The `postgres` example, and sqlx's PostgreSQL driver, against a real server.

#[path = "../../examples/drivers/postgres.rs"]
#[expect(dead_code, reason = "its `main`")]
pub mod example;

use example::postgres_server::Server;
use example::{KILL_THE_OTHERS, Teller, audit, busy_day, create_bank};
use retry_runtime::retry;
use retry_runtime::testing::Sandbox;
use sqlx::{Connection, Executor, PgConnection};

retry_runtime::error_class!(Retryable, drivers(sqlx, tokio_postgres = postgres));

#[test]
#[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
fn every_transfer_lands_once_through_conflicts_deadlocks_kills_and_a_restart() {
    let server = Server::start().unwrap();
    let retried = busy_day(&server, &mut create_bank(&server).unwrap()).unwrap();
    assert_eq!(audit(&server).unwrap(), (vec![1_150, 850], 300));
    assert!(
        retried.contains_key("40001") && retried.contains_key("40P01"),
        "{retried:?}"
    );
}

#[test]
#[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
fn a_killed_backend_and_a_restart_are_retried_and_a_violation_runs_once() {
    let server = Server::start().unwrap();
    let (mut admin, mut teller) = (create_bank(&server).unwrap(), Teller::new(&server));
    assert_eq!(
        teller
            .transfer(0, 1, 5_000)
            .unwrap_err()
            .code()
            .unwrap()
            .code(),
        "23514"
    );
    assert!(teller.retried.is_empty());

    // The transfer is killed in the middle, while it waits for this lock.
    admin
        .batch_execute("BEGIN; UPDATE accounts SET balance = balance WHERE id = 1")
        .unwrap();
    std::thread::scope(|threads| {
        let transfer = threads.spawn(|| teller.transfer(0, 1, 1));
        while admin
            .query("SELECT 1 FROM pg_locks WHERE NOT granted", &[])
            .unwrap()
            .is_empty()
        {}
        admin
            .batch_execute(&format!("{KILL_THE_OTHERS}; ROLLBACK"))
            .unwrap();
        transfer.join().unwrap().unwrap();
    });
    assert!(!std::mem::take(&mut teller.retried).is_empty());

    server.control("stop").unwrap();
    std::thread::scope(|threads| {
        threads.spawn(|| server.control("start").unwrap());
        teller.transfer(0, 1, 1).unwrap();
    });
    assert!(!teller.retried.is_empty());
    assert_eq!(audit(&server).unwrap(), (vec![998, 1_002], 2));
}

#[test]
#[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
fn both_drivers_agree_on_what_the_server_raises() {
    #[derive(Debug, thiserror::Error)]
    #[error(transparent)]
    struct Transparent<E: std::error::Error>(E);

    #[retry(max = 1, on = Retryable)]
    fn by_postgres(url: &str, sql: &str) -> Result<(), postgres::Error> {
        postgres::Client::connect(url, postgres::NoTls)?.batch_execute(sql)
    }
    #[retry(max = 1, on = Retryable)]
    async fn by_sqlx(url: &str, sql: &'static str) -> sqlx::Result<()> {
        PgConnection::connect(url)
            .await?
            .execute(sql)
            .await
            .map(drop)
    }
    #[retry(max = 1, on = Retryable)]
    fn hidden<E: std::error::Error + 'static>(
        call: impl Fn() -> Result<(), E>,
    ) -> Result<(), Transparent<E>> {
        call().map_err(Transparent)
    }
    let (server, runtime) = (
        Server::start().unwrap(),
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap(),
    );
    let waits = |sql: &'static str| {
        let (sandbox, url) = (Sandbox::enter(), server.url());
        assert!(
            hidden(|| by_postgres(&url, sql)).is_err()
                && hidden(|| runtime.block_on(by_sqlx(&url, sql))).is_err()
        );
        sandbox.waits().len()
    };
    // For each driver: the outer function retries once, and the inner once.
    const RETRIED: usize = 2 * 2;
    let raise =
        |sqlstate| &*format!("DO $$ BEGIN RAISE 'now' USING ERRCODE = '{sqlstate}'; END $$").leak();
    assert_eq!(
        ["40001", "40P01", "55P03"].map(raise).map(waits),
        [RETRIED; 3]
    );
    assert_eq!(
        ["53300", "57P03", "08006"].map(raise).map(waits),
        [RETRIED; 3]
    );
    assert_eq!(
        ["40003", "08007", "08P01", "23505", "00005"]
            .map(raise)
            .map(waits),
        [0; 5]
    );
    assert!(waits("SELECT pg_terminate_backend(pg_backend_pid())") >= 2);
    server.control("stop").unwrap();
    assert_eq!(waits("SELECT 1"), RETRIED);
}
