//! The option `transaction`, with each driver.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use retry_runtime::{error_class, retry};
use sqlx::{Connection, Executor, PgConnection, PgPool};
use tokio::task::JoinSet;
use tokio_postgres::NoTls;

use crate::servers::{Postgres, raise};

error_class!(
    Retryable,
    drivers(sqlx, deadpool_postgres, rusqlite, sea_orm)
);

const TABLES: &str =
    "CREATE TABLE charges (id bigint); CREATE TABLE accounts AS SELECT 0::bigint AS balance";
const CHARGE: &str = "INSERT INTO charges VALUES (1)";

async fn database() -> (Postgres, PgPool) {
    let server = Postgres::start().unwrap();
    let pool = PgPool::connect(&server.url()).await.unwrap();
    pool.execute(TABLES).await.unwrap();
    (server, pool)
}

async fn number(pool: &PgPool, query: &'static str) -> i64 {
    sqlx::query_scalar(query).fetch_one(pool).await.unwrap()
}

/// A conflict the first time.
fn second_step(runs: &AtomicU32) -> &'static str {
    if runs.fetch_add(1, SeqCst) == 0 {
        raise("40001")
    } else {
        "SELECT 1"
    }
}

#[tokio::test]
async fn a_helper_that_meets_a_conflict_leaves_the_retry_to_the_transaction() {
    #[retry(on = Retryable)]
    async fn debit(db: &mut PgConnection) -> anyhow::Result<()> {
        db.execute("UPDATE accounts SET balance = balance + 1")
            .await?;
        Ok(())
    }
    #[retry(transaction(tx = pool.begin().await?), on = Retryable)]
    async fn pay(pool: &PgPool) -> anyhow::Result<()> {
        tx.execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
            .await?;
        tx.execute(CHARGE).await?;
        debit(&mut tx).await
    }
    let (_server, pool) = database().await;
    let work = |pool: PgPool| async move {
        for _ in 0..50 {
            pay(&pool).await.unwrap();
        }
    };
    JoinSet::from_iter((0..4).map(|_| work(pool.clone())))
        .join_all()
        .await;
    assert_eq!(number(&pool, "SELECT count(*) FROM charges").await, 200);
    assert_eq!(number(&pool, "SELECT balance FROM accounts").await, 200);
}

#[tokio::test]
async fn a_helper_that_times_out_on_a_row_lock_is_applied_once() {
    #[retry(on = Retryable, timeout = "200ms")]
    async fn credit(db: &mut PgConnection) -> anyhow::Result<()> {
        db.execute("UPDATE accounts SET balance = balance + 100")
            .await?;
        Ok(())
    }
    #[retry(transaction(tx = pool.begin().await?), on = Retryable)]
    async fn pay(pool: &PgPool) -> anyhow::Result<()> {
        credit(&mut tx).await
    }
    let (server, pool) = database().await;
    let mut holder = PgConnection::connect(&server.url()).await.unwrap();
    holder
        .execute("BEGIN; SELECT FROM accounts FOR UPDATE")
        .await
        .unwrap();
    let (paid, released) = tokio::join!(pay(&pool), holder.execute("SELECT pg_sleep(0.5); COMMIT"));
    assert!(paid.is_ok() && released.is_ok(), "{paid:?}");
    assert_eq!(number(&pool, "SELECT balance FROM accounts").await, 100);
}

#[tokio::test]
async fn a_helpers_fallback_cannot_hide_that_the_transaction_has_failed() {
    // Without `on`, it cannot read the error itself.
    #[retry(fallback = |_| Ok(()))]
    async fn audit(db: &mut PgConnection, sql: &'static str) -> anyhow::Result<()> {
        db.execute(sql).await?;
        Ok(())
    }
    #[retry(transaction(tx = pool.begin().await?), on = Retryable, max = 1)]
    async fn pay(pool: &PgPool, sql: impl Fn() -> &'static str) -> anyhow::Result<()> {
        tx.execute(CHARGE).await?;
        audit(&mut tx, sql()).await
    }
    let ((_server, pool), runs) = (database().await, AtomicU32::new(0));
    pay(&pool, || second_step(&runs)).await.unwrap();
    pay(&pool, || raise("23505")).await.unwrap_err();
    assert_eq!(number(&pool, "SELECT count(*) FROM charges").await, 1);
}

#[tokio::test]
async fn deadpool_postgres_and_sea_orm() {
    use sea_orm::{ConnectionTrait, TransactionTrait};

    #[retry(transaction(db = pool.get().await?, tx = db.transaction().await?), on = Retryable)]
    async fn by_deadpool(pool: &deadpool_postgres::Pool, runs: &AtomicU32) -> anyhow::Result<()> {
        tx.batch_execute(CHARGE).await?;
        Ok(tx.batch_execute(second_step(runs)).await?)
    }
    #[retry(transaction(tx = db.transaction()?), on = Retryable)]
    fn by_postgres(db: &mut postgres::Client, runs: &AtomicU32) -> Result<(), postgres::Error> {
        tx.batch_execute(CHARGE)?;
        tx.batch_execute(second_step(runs))
    }
    #[retry(transaction(tx = db.begin().await?), on = Retryable)]
    async fn by_sea_orm(
        db: &sea_orm::DatabaseConnection,
        runs: &AtomicU32,
    ) -> Result<(), sea_orm::DbErr> {
        tx.execute_unprepared(CHARGE).await?;
        tx.execute_unprepared(second_step(runs)).await.map(drop)
    }
    let ((server, pool), runs) = (database().await, [0; 3].map(AtomicU32::new));
    let manager = deadpool_postgres::Manager::new(server.url().parse().unwrap(), NoTls);
    by_deadpool(
        &deadpool_postgres::Pool::builder(manager).build().unwrap(),
        &runs[0],
    )
    .await
    .unwrap();
    std::thread::scope(|threads| {
        threads.spawn(|| {
            by_postgres(
                &mut postgres::Client::connect(&server.url(), NoTls).unwrap(),
                &runs[1],
            )
            .unwrap()
        });
    });
    by_sea_orm(
        &sea_orm::Database::connect(server.url()).await.unwrap(),
        &runs[2],
    )
    .await
    .unwrap();
    assert_eq!(
        (
            runs.map(AtomicU32::into_inner),
            number(&pool, "SELECT count(*) FROM charges").await
        ),
        ([2; 3], 3)
    );
}

#[test]
fn rusqlite_when_the_commit_is_busy() -> rusqlite::Result<()> {
    #[retry(transaction(tx = db.transaction()?), on = Retryable, on_retry = |_, _| reader.execute_batch("COMMIT").unwrap())]
    fn pay(db: &mut rusqlite::Connection, reader: &rusqlite::Connection) -> rusqlite::Result<()> {
        tx.execute_batch(CHARGE)
    }
    let folder = tempfile::tempdir().unwrap();
    let open = || rusqlite::Connection::open(folder.path().join("db"));
    let (mut db, reader) = (open()?, open()?);
    db.busy_timeout(std::time::Duration::ZERO)?;
    let count = || {
        reader.query_row("SELECT count(*) FROM charges", [], |row| {
            row.get::<_, i64>(0)
        })
    };
    reader.execute_batch("CREATE TABLE charges (id); BEGIN")?;
    assert_eq!(count()?, 0);
    pay(&mut db, &reader)?;
    assert_eq!((count()?, reader.is_autocommit()), (1, true));
    Ok(())
}
