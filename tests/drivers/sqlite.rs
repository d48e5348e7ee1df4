//! The `sqlite` example, and sqlx's SQLite driver.

#[path = "../../examples/drivers/sqlite.rs"]
#[expect(dead_code, reason = "its `main`")]
mod example;

use std::time::Duration;

use retry_runtime::events::Reason;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{Pool, Sqlite};
use support::*;

retry_runtime::error_class!(Retryable, drivers(sqlx));

#[test]
fn a_thousand_contended_writes_land_exactly_once_and_a_duplicate_runs_once() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    let mut db = example::create(&path).unwrap();

    // The writers meet a lock for certain: it is held until the first of them has had to retry.
    let blocker = example::open(&path).unwrap();
    blocker.execute_batch("BEGIN IMMEDIATE").unwrap();
    let blocker = std::sync::Arc::new(std::sync::Mutex::new(Some(blocker)));
    let held = blocker.clone();
    let _release = retry_runtime::events::subscribe(move |event| {
        if matches!(
            event,
            retry_runtime::events::Event::Retry { name: "record", .. }
        ) {
            held.lock().unwrap().take();
        }
    });
    example::write_in_parallel(&path).unwrap();
    assert!(blocker.lock().unwrap().is_none());

    let sandbox = Sandbox::enter();
    example::record(&mut db, 0).unwrap_err();
    assert_eq!(
        (reasons(&sandbox), sandbox.waits()),
        (vec![Reason::Permanent], vec![])
    );
    assert_eq!(example::totals(&db).unwrap(), (1_000, 1_000));
}

#[tokio::test]
async fn sqlx_retries_busy_and_a_pool_timeout_but_no_violation_and_no_closed_pool() {
    #[retry(max = 1, on = Retryable)]
    async fn insert(pool: &Pool<Sqlite>) -> sqlx::Result<()> {
        sqlx::query("INSERT INTO orders VALUES (1)")
            .execute(pool)
            .await
            .map(drop)
    }
    let (sandbox, folder) = (Sandbox::enter(), tempfile::tempdir().unwrap());
    let other = example::create(&folder.path().join("db")).unwrap();
    let options = SqliteConnectOptions::new()
        .filename(folder.path().join("db"))
        .busy_timeout(Duration::ZERO);
    let pool = SqlitePoolOptions::new()
        .max_connections(1)
        .acquire_timeout(secs(1))
        .connect_with(options)
        .await
        .unwrap();

    other
        .execute_batch("BEGIN IMMEDIATE; INSERT INTO orders VALUES (1)")
        .unwrap();
    insert(&pool).await.unwrap_err();
    other.execute_batch("COMMIT").unwrap();
    insert(&pool).await.unwrap_err();
    let only_connection = pool.acquire().await.unwrap();
    assert!(matches!(
        insert(&pool).await,
        Err(sqlx::Error::PoolTimedOut)
    ));
    drop(only_connection);
    pool.close().await;
    insert(&pool).await.unwrap_err();
    assert_eq!(
        reasons(&sandbox),
        [
            Reason::Exhausted,
            Reason::Permanent,
            Reason::Exhausted,
            Reason::Permanent
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_timeout_and_a_refusal_become_an_error_of_sqlx_with_no_closure() {
    #[retry(max = 1, on = Retryable, timeout = "1s", breaker = "db")]
    async fn hang() -> sqlx::Result<()> {
        std::future::pending().await
    }
    let sandbox = Sandbox::with_executor_clock();
    assert!(
        matches!(hang().await, Err(sqlx::Error::Io(error)) if error.kind() == std::io::ErrorKind::TimedOut)
    );
    assert_eq!(sandbox.waits().len(), 1);
    retry_runtime::Breaker::named("db").force_open();
    assert!(
        hang()
            .await
            .unwrap_err()
            .to_string()
            .ends_with("circuit breaker `db` is open")
    );
}
