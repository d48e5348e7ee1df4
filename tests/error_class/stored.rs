//! A `transaction` that returns `Ok` was stored whole, with each driver.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use retry_runtime::events::{Event, Reason};
use retry_runtime::testing::Sandbox;
use retry_runtime::{error_class, retry, retrying};
use sea_orm::{ConnectionTrait, TransactionTrait};
use sqlx::pool::PoolOptions;
use sqlx::{Connection, Executor, MySqlConnection, MySqlPool, PgConnection, PgPool, SqlitePool};
use tokio::task::JoinSet;
use tokio_postgres::NoTls;

use crate::servers::{Postgres, Server};

error_class!(
    Retryable,
    drivers(sqlx, deadpool_postgres, rusqlite, sea_orm)
);

const TABLES: &str = "CREATE TABLE charges (id integer); CREATE TABLE tags (id integer UNIQUE); \
                      INSERT INTO tags VALUES (1)";
const CHARGE: &str = "INSERT INTO charges VALUES (1)";
const CHARGES: &str = "SELECT count(*) FROM charges";

async fn postgres() -> (Postgres, PgPool) {
    let server = Postgres::start().unwrap();
    let pool = PgPool::connect(&server.url()).await.unwrap();
    pool.execute(TABLES).await.unwrap();
    (server, pool)
}

async fn mariadb() -> (Server, MySqlPool) {
    let server = Server::mariadb();
    let mut admin = MySqlConnection::connect(&mysql_url(server.port).replace("/shop", ""))
        .await
        .unwrap();
    admin.execute("CREATE DATABASE shop").await.unwrap();
    let pool = MySqlPool::connect(&mysql_url(server.port)).await.unwrap();
    pool.execute(TABLES).await.unwrap();
    (server, pool)
}

fn mysql_url(port: u16) -> String {
    format!("mysql://root@127.0.0.1:{port}/shop")
}

macro_rules! number {
    ($pool:expr, $query:expr) => {
        sqlx::query_scalar::<_, i64>($query)
            .fetch_one($pool)
            .await
            .unwrap()
    };
}

fn reasons(sandbox: &Sandbox) -> Vec<Reason> {
    let reason = |event| {
        if let Event::End { reason, .. } = event {
            Some(reason)
        } else {
            None
        }
    };
    sandbox.events().into_iter().filter_map(reason).collect()
}

/// Each charges, and then runs a statement whose error it ignores.
mod careless {
    use super::*;

    #[retry(transaction(tx = pool.begin().await?), on = Retryable)]
    pub async fn by_sqlx(pool: &PgPool, sql: impl Fn() -> &'static str) -> anyhow::Result<()> {
        tx.execute(CHARGE).await?;
        _ = tx.execute(sql()).await;
        Ok(())
    }

    #[retry(transaction(db = pool.get().await?, tx = db.transaction().await?), on = Retryable)]
    pub async fn by_deadpool(
        pool: &deadpool_postgres::Pool,
        sql: impl Fn() -> &'static str,
    ) -> anyhow::Result<()> {
        tx.batch_execute(CHARGE).await?;
        _ = tx.batch_execute(sql()).await;
        Ok(())
    }

    #[retry(transaction(tx = db.begin().await?), on = Retryable)]
    pub async fn by_sea_orm(
        db: &sea_orm::DatabaseConnection,
        sql: impl Fn() -> &'static str,
    ) -> anyhow::Result<()> {
        tx.execute_unprepared(CHARGE).await?;
        _ = tx.execute_unprepared(sql()).await;
        Ok(())
    }

    // These two need no class.

    #[retry(transaction(tx = db.transaction().await?), max = 0)]
    pub async fn by_tokio_postgres(
        db: &mut tokio_postgres::Client,
        sql: &str,
    ) -> Result<(), tokio_postgres::Error> {
        tx.batch_execute(CHARGE).await?;
        _ = tx.batch_execute(sql).await;
        Ok(())
    }

    #[retry(transaction(tx = db.transaction()?), max = 0)]
    pub fn by_postgres(db: &mut postgres::Client, sql: &str) -> Result<(), postgres::Error> {
        tx.batch_execute(CHARGE)?;
        _ = tx.batch_execute(sql);
        Ok(())
    }
}

fn deadpool(server: &Postgres) -> deadpool_postgres::Pool {
    deadpool_postgres::Pool::builder(deadpool_postgres::Manager::new(
        server.url().parse().unwrap(),
        NoTls,
    ))
    .build()
    .unwrap()
}

#[tokio::test]
async fn a_swallowed_error_is_returned_by_every_driver_for_postgres() {
    let (server, pool) = postgres().await;
    let (deadpool, orm) = (
        deadpool(&server),
        sea_orm::Database::connect(server.url()).await.unwrap(),
    );
    let (mut client, connection) = tokio_postgres::connect(&server.url(), NoTls).await.unwrap();
    tokio::spawn(connection);
    for (sql, is_stored) in [("INSERT INTO tags VALUES (1)", false), ("SELECT 1", true)] {
        let blocking = || {
            careless::by_postgres(
                &mut postgres::Client::connect(&server.url(), NoTls).unwrap(),
                sql,
            )
        };
        let results = [
            careless::by_sqlx(&pool, || sql).await,
            careless::by_deadpool(&deadpool, || sql).await,
            careless::by_sea_orm(&orm, || sql).await,
            careless::by_tokio_postgres(&mut client, sql)
                .await
                .map_err(Into::into),
            std::thread::scope(|threads| threads.spawn(blocking).join().unwrap())
                .map_err(Into::into),
        ];
        for result in results {
            assert_eq!(result.is_ok(), is_stored, "{result:?}");
            assert!(
                is_stored || format!("{result:?}").contains("transaction is aborted"),
                "{result:?}"
            );
        }
        assert_eq!(number!(&pool, CHARGES), if is_stored { 5 } else { 0 });
    }
}

#[tokio::test]
async fn the_log_advises_a_savepoint_and_a_savepoint_works() {
    #[retry(transaction(tx = pool.begin().await?), on = Retryable)]
    async fn with_savepoint(pool: &PgPool) -> sqlx::Result<()> {
        tx.execute(CHARGE).await?;
        let mut savepoint = tx.begin().await?;
        match savepoint.execute("INSERT INTO tags VALUES (1)").await {
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {
                savepoint.rollback().await
            }
            result => result.and(savepoint.commit().await),
        }
    }
    let ((_server, pool), log) = (postgres().await, tempfile::NamedTempFile::new().unwrap());
    let _logging = tracing_subscriber::util::SubscriberInitExt::set_default(
        tracing_subscriber::fmt().with_writer(log.reopen().unwrap()),
    );
    careless::by_sqlx(&pool, || "INSERT INTO tags VALUES (1)")
        .await
        .unwrap_err();
    assert!(
        io::read_to_string(log.reopen().unwrap())
            .unwrap()
            .contains("savepoint")
    );
    with_savepoint(&pool).await.unwrap();
    assert_eq!(number!(&pool, CHARGES), 1);
}

#[tokio::test]
async fn among_conflicts_that_are_only_logged_each_ok_has_its_row() {
    #[retry(transaction(tx = pool.begin().await?), on = Retryable)]
    async fn pay(pool: &PgPool) -> sqlx::Result<()> {
        tx.execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
            .await?;
        tx.execute(CHARGE).await?;
        _ = tx.execute("UPDATE tags SET id = id + 1").await;
        Ok(())
    }
    let (_server, pool) = postgres().await;
    let work = |pool: PgPool| async move {
        let mut successes = 0;
        for _ in 0..50 {
            successes += i64::from(pay(&pool).await.is_ok());
        }
        successes
    };
    let successes: i64 = JoinSet::from_iter((0..4).map(|_| work(pool.clone())))
        .join_all()
        .await
        .into_iter()
        .sum();
    assert_eq!(number!(&pool, CHARGES), successes);
    assert!(successes > 0);
}

#[tokio::test]
async fn a_session_that_ended_before_the_commit_is_retried() {
    let ((server, pool), runs) = (postgres().await, AtomicU32::new(0));
    let end_every_other = || {
        if runs.fetch_add(1, SeqCst) % 2 == 0 {
            "SELECT pg_terminate_backend(pg_backend_pid())"
        } else {
            "SELECT 1"
        }
    };
    careless::by_sqlx(&pool, end_every_other).await.unwrap();
    careless::by_deadpool(&deadpool(&server), end_every_other)
        .await
        .unwrap();
    careless::by_sea_orm(
        &sea_orm::Database::connect(server.url()).await.unwrap(),
        end_every_other,
    )
    .await
    .unwrap();
    assert_eq!((runs.into_inner(), number!(&pool, CHARGES)), (6, 3));
}

#[tokio::test]
async fn a_dry_run_gives_its_value_and_stores_nothing() {
    #[retry(transaction(tx = pool.begin().await?), on = Retryable, attempt = attempt)]
    async fn charge(pool: &PgPool, is_dry_run: bool) -> sqlx::Result<u64> {
        if is_dry_run {
            attempt.skip_commit();
        }
        Ok(tx.execute(CHARGE).await?.rows_affected())
    }
    let (_server, pool) = postgres().await;
    assert_eq!(
        (charge(&pool, true).await.unwrap(), number!(&pool, CHARGES)),
        (1, 0)
    );
    assert_eq!(
        (charge(&pool, false).await.unwrap(), number!(&pool, CHARGES)),
        (1, 1)
    );
}

#[tokio::test]
async fn a_trigger_that_refuses_the_commit_leaves_no_doubt() {
    let (_server, pool) = postgres().await;
    pool.execute(
        "CREATE FUNCTION refuse() RETURNS trigger AS $$ BEGIN RAISE 'no'; END $$ LANGUAGE plpgsql;
         CREATE CONSTRAINT TRIGGER late AFTER INSERT ON charges INITIALLY DEFERRED FOR EACH ROW \
         EXECUTE FUNCTION refuse()",
    )
    .await
    .unwrap();
    let sandbox = Sandbox::enter();
    careless::by_sqlx(&pool, || "SELECT 1").await.unwrap_err();
    assert_eq!(reasons(&sandbox), [Reason::Permanent]);
}

#[tokio::test]
async fn a_plan_that_a_migration_has_made_stale_is_retried() {
    #[retry(transaction(tx = db.begin().await?), on = Retryable)]
    async fn load(db: &mut PgConnection) -> sqlx::Result<usize> {
        Ok(sqlx::query("SELECT * FROM tags")
            .fetch_all(&mut *tx)
            .await?
            .len())
    }
    let (server, pool) = postgres().await;
    let mut db = PgConnection::connect(&server.url()).await.unwrap();
    load(&mut db).await.unwrap();
    pool.execute("ALTER TABLE tags ADD note text")
        .await
        .unwrap();
    let sandbox = Sandbox::enter();
    let result = load(&mut db).await;
    assert!(!sandbox.waits().is_empty(), "{result:?}");
    // sqlx 0.8 keeps the stale statement until its cache is cleared.
    assert_eq!(result.is_ok(), !cfg!(feature = "older"));
}

#[tokio::test]
async fn a_deadlock_that_is_swallowed_in_mariadb_leaves_doubt() {
    #[retry(transaction(tx = pool.begin().await?), on = Retryable)]
    async fn transfer(pool: &MySqlPool, meanwhile: impl AsyncFn()) -> sqlx::Result<()> {
        tx.execute("UPDATE accounts SET balance = balance - 7 WHERE id = 1")
            .await?;
        meanwhile().await;
        _ = tx
            .execute("UPDATE accounts SET balance = balance WHERE id = 2")
            .await;
        tx.execute("UPDATE accounts SET balance = balance + 7 WHERE id = 3")
            .await?;
        Ok(())
    }
    let (_server, pool) = mariadb().await;
    pool.execute(
        "CREATE TABLE accounts (id int PRIMARY KEY, balance bigint); INSERT INTO accounts VALUES \
         (1, 100), (2, 100), (3, 100)",
    )
    .await
    .unwrap();
    let sandbox = Sandbox::enter();
    transfer(&pool, async || {}).await.unwrap();

    // The rival has done more, so InnoDB rolls the other back.
    let start_rival = async || {
        let mut rival = pool.begin().await.unwrap();
        rival
            .execute(
                "INSERT INTO charges VALUES (1), (2), (3), (4), (5); UPDATE accounts SET balance \
                 = 0 WHERE id = 2",
            )
            .await
            .unwrap();
        tokio::spawn(async move {
            rival
                .execute("UPDATE accounts SET balance = 0 WHERE id = 1")
                .await
                .unwrap()
        });
        tokio::time::sleep(Duration::from_millis(200)).await;
    };
    let error = transfer(&pool, start_rival).await.unwrap_err();
    assert!(
        error
            .to_string()
            .contains("transaction_ended_before_commit"),
        "{error}"
    );
    assert_eq!(reasons(&sandbox).last(), Some(&Reason::InDoubt));
    assert_eq!(
        number!(&pool, "SELECT balance FROM accounts WHERE id = 3"),
        114,
        "it is not credited again"
    );
}

#[tokio::test]
async fn where_a_body_may_swallow_an_error_mariadb_is_asked_before_any_retry() {
    #[retry(transaction(tx = pool.begin().await?), on = Retryable, timeout = "500ms", attempt = attempt)]
    async fn pay(
        pool: &MySqlPool,
        ignored: &'static str,
        fails_once: &'static str,
    ) -> anyhow::Result<()> {
        _ = tx.execute(ignored).await;
        tx.execute(CHARGE).await?;
        tx.execute(if attempt.number() == 1 {
            fails_once
        } else {
            "SELECT 1"
        })
        .await?;
        Ok(())
    }
    // A ROLLBACK does what a deadlock does.
    let (duplicate, ends_it) = ("INSERT INTO tags VALUES (1)", "ROLLBACK");
    let (lock_timeout, hang) = (
        "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1205",
        "SELECT sleep(1)",
    );
    let deadlock = "BEGIN NOT ATOMIC ROLLBACK; SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213; END";
    let (_server, pool) = mariadb().await;
    for (ignored, fails_once, is_retried) in [
        (duplicate, lock_timeout, true),
        (duplicate, deadlock, true),
        (ends_it, lock_timeout, false),
        (ends_it, hang, false),
    ] {
        pool.execute("DELETE FROM charges").await.unwrap();
        let result = pay(&pool, ignored, fails_once).await;
        assert_eq!(
            (result.is_ok(), number!(&pool, CHARGES)),
            (is_retried, 1),
            "{ignored}; {fails_once}: {result:?}"
        );
    }
}

#[tokio::test]
async fn a_transaction_that_sqlite_has_ended_leaves_doubt() {
    const END_IT: &str = "INSERT OR ROLLBACK INTO tags VALUES (1)";

    #[retry(transaction(tx = pool.begin().await?), on = Retryable)]
    async fn by_sqlx(pool: &SqlitePool, sql: &'static str) -> anyhow::Result<()> {
        _ = tx.execute(sql).await;
        tx.execute(CHARGE).await?;
        Ok(())
    }
    #[retry(transaction(tx = db.begin().await?), on = Retryable)]
    async fn by_sea_orm(db: &sea_orm::DatabaseConnection, sql: &str) -> anyhow::Result<()> {
        _ = tx.execute_unprepared(sql).await;
        tx.execute_unprepared(CHARGE).await?;
        Ok(())
    }
    #[retry(transaction(tx = db.transaction()?), on = Retryable)]
    fn by_rusqlite(db: &mut rusqlite::Connection, sql: &str) -> anyhow::Result<()> {
        _ = tx.execute_batch(sql);
        Ok(tx.execute_batch(CHARGE)?)
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    let (mut db, url) = (
        rusqlite::Connection::open(&path).unwrap(),
        format!("sqlite://{}", path.display()),
    );
    db.execute_batch(TABLES).unwrap();
    let pool: SqlitePool = PoolOptions::new()
        .max_connections(1)
        .connect(&url)
        .await
        .unwrap();
    let orm = sea_orm::Database::connect(&url).await.unwrap();
    let sandbox = Sandbox::enter();
    // A failed statement alone leaves the transaction whole, and the connections are of use after
    // each.
    for (sql, is_whole) in [
        ("INSERT INTO tags VALUES (1)", true),
        (END_IT, false),
        ("SELECT 1", true),
    ] {
        for result in [
            by_sqlx(&pool, sql).await,
            by_sea_orm(&orm, sql).await,
            by_rusqlite(&mut db, sql),
        ] {
            assert_eq!(result.is_ok(), is_whole, "{sql}: {result:?}");
        }
    }
    assert_eq!(
        reasons(&sandbox)
            .iter()
            .filter(|reason| **reason == Reason::InDoubt)
            .count(),
        3
    );
    assert_eq!(
        db.query_row(CHARGES, [], |row| row.get::<_, i64>(0))
            .unwrap(),
        9
    );
}

/// A proxy that holds the first BEGIN back for a while. It gives its port.
fn slow_to_begin(server: u16) -> u16 {
    fn forward(mut from: TcpStream, mut to: TcpStream, has_delayed: &AtomicBool) -> io::Result<()> {
        let mut buffer = [0; 4096];
        to.set_nodelay(true)?;
        while let length @ 1.. = from.read(&mut buffer)? {
            if buffer[..length]
                .windows(5)
                .any(|bytes| bytes == b"BEGIN" || bytes == b"START")
                && !has_delayed.swap(true, SeqCst)
            {
                std::thread::sleep(Duration::from_millis(900));
            }
            to.write_all(&buffer[..length])?;
        }
        to.shutdown(Shutdown::Write)
    }
    let (listener, has_delayed) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        Arc::new(AtomicBool::new(false)),
    );
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", server)).unwrap();
            for (from, to) in [
                (client.try_clone().unwrap(), server.try_clone().unwrap()),
                (server, client),
            ] {
                let has_delayed = has_delayed.clone();
                std::thread::spawn(move || forward(from, to, &has_delayed));
            }
        }
    });
    port
}

#[tokio::test]
async fn a_timeout_during_begin_leaves_no_connection_inside_a_transaction() {
    macro_rules! check {
        ($database:ty, $url:expr, $direct:expr) => {{
            let connect = async || {
                PoolOptions::<$database>::new()
                    .max_connections(1)
                    .connect(&$url)
                    .await
                    .unwrap()
            };
            let pool = connect().await;
            let on_pool = retrying!(
                transaction(tx = pool.begin().await?),
                on = Retryable,
                timeout = "500ms",
                max = 0,
                async || { anyhow::Ok(()) }
            );
            on_pool.await.unwrap_err();
            pool.execute(CHARGE).await.unwrap();
            assert_eq!(number!($direct, CHARGES), 1);

            let pool = connect().await;
            let on_connection = retrying!(
                transaction(db = pool.acquire().await?, tx = db.begin().await?),
                on = Retryable,
                timeout = "500ms",
                max = 0,
                async || anyhow::Ok(())
            );
            on_connection.await.unwrap_err();
            pool.execute(CHARGE).await.unwrap();
            assert_eq!(number!($direct, CHARGES), 2);
        }};
    }
    let (server, direct) = mariadb().await;
    check!(sqlx::MySql, mysql_url(slow_to_begin(server.port)), &direct);
    let (server, direct) = postgres().await;
    check!(
        sqlx::Postgres,
        format!(
            "postgres://postgres@127.0.0.1:{}/postgres",
            slow_to_begin(server.port)
        ),
        &direct
    );

    let url = format!(
        "postgres://postgres@127.0.0.1:{}/postgres",
        slow_to_begin(server.port)
    );
    let mut options = sea_orm::ConnectOptions::new(url);
    options.max_connections(1);
    let orm = sea_orm::Database::connect(options).await.unwrap();
    let begun = retrying!(
        transaction(tx = orm.begin().await?),
        on = Retryable,
        timeout = "500ms",
        max = 0,
        async || { anyhow::Ok(()) }
    );
    begun.await.unwrap_err();
    orm.execute_unprepared(CHARGE).await.unwrap();
    assert_eq!(number!(&direct, CHARGES), 3);

    let url = format!(
        "postgres://postgres@127.0.0.1:{}/postgres",
        slow_to_begin(server.port)
    );
    let manager = deadpool_postgres::Manager::new(url.parse().unwrap(), NoTls);
    let pool = deadpool_postgres::Pool::builder(manager)
        .max_size(1)
        .build()
        .unwrap();
    let begun = retrying!(
        transaction(db = pool.get().await?, tx = db.transaction().await?),
        on = Retryable,
        timeout = "500ms",
        max = 0,
        async || anyhow::Ok(())
    );
    begun.await.unwrap_err();
    pool.get()
        .await
        .unwrap()
        .batch_execute(CHARGE)
        .await
        .unwrap();
    assert_eq!(number!(&direct, CHARGES), 4);
}
