//! sqlx, against PostgreSQL, PgBouncer, MariaDB and SQLite.

use std::time::Duration;

use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{Connection, Executor, MySqlConnection, PgConnection, SqliteConnection};

use crate::judge::assert_is;
use crate::servers::{Postgres, Server, hanging_up, raise};

retry_runtime::error_class!(Retryable, drivers(sqlx));

async fn postgres_at(port: u16) -> sqlx::Result<PgConnection> {
    PgConnection::connect(&format!("postgres://postgres@127.0.0.1:{port}/postgres")).await
}

#[tokio::test]
async fn postgres() {
    let server = Postgres::start().unwrap();
    let mut db = PgConnection::connect(&server.socket_url()).await.unwrap();
    assert_is!(Conflict, db.execute(raise("40001")).await);
    assert_is!(Overload, db.execute(raise("53300")).await);
    assert_is!(Permanent, db.execute(raise("23505")).await);
    assert_is!(Permanent, db.execute(raise("08P01")).await);
    assert_is!(Permanent, db.fetch_one("SELECT 1 WHERE false").await);

    let bouncer = Server::pgbouncer(&server);
    let _all = [
        postgres_at(bouncer.port).await,
        postgres_at(bouncer.port).await,
        postgres_at(bouncer.port).await,
    ];
    assert_is!(
        Overload,
        postgres_at(bouncer.port)
            .await
            .inspect_err(|error| assert!(error.as_database_error().is_some()))
    );

    server.control("stop").unwrap();
    assert_is!(Outage, db.execute("SELECT 1").await);
    assert_is!(Outage, db.execute("SELECT 1").await);
    assert_is!(Outage, PgConnection::connect(&server.url()).await);
    assert_is!(Outage, PgConnection::connect(&server.socket_url()).await);
    assert_is!(Outage, postgres_at(hanging_up()).await);
}

#[tokio::test]
async fn mariadb() -> sqlx::Result<()> {
    let mut server = Server::mariadb();
    let url = format!("mysql://root@127.0.0.1:{}", server.port);
    let (mut one, mut two) = (
        MySqlConnection::connect(&url).await?,
        MySqlConnection::connect(&url).await?,
    );
    one.execute(
        "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, n INT); INSERT INTO d.t VALUES \
         (1, 0)",
    )
    .await?;
    assert_is!(
        Permanent,
        one.execute("INSERT INTO d.t VALUES (1, 0)").await
    );

    two.execute("BEGIN; SELECT * FROM d.t").await?;
    one.execute("UPDATE d.t SET n = 1").await?;
    assert_is!(Conflict, two.execute("UPDATE d.t SET n = 2").await);
    two.execute("ROLLBACK; BEGIN; UPDATE d.t SET n = 2").await?;
    assert_is!(
        Conflict,
        one.execute("SET STATEMENT innodb_lock_wait_timeout = 0 FOR DELETE FROM d.t")
            .await
    );
    assert_is!(
        Outage,
        one.execute("START TRANSACTION READ ONLY; DELETE FROM d.t")
            .await
    );
    assert_is!(Outage, two.execute("KILL CONNECTION_ID()").await);

    server.stop();
    assert_is!(Outage, one.execute("SELECT 1").await);
    assert_is!(Outage, MySqlConnection::connect(&url).await);
    Ok(())
}

#[tokio::test]
async fn sqlite_and_the_pool() -> sqlx::Result<()> {
    let folder = tempfile::tempdir()?;
    let options = SqliteConnectOptions::new()
        .filename(folder.path().join("db"))
        .busy_timeout(Duration::ZERO);
    assert_is!(Permanent, SqliteConnection::connect_with(&options).await);
    let mut other =
        SqliteConnection::connect_with(&options.clone().create_if_missing(true)).await?;
    let pool = SqlitePoolOptions::new()
        .max_connections(1)
        .acquire_timeout(Duration::from_secs(1));
    let pool = pool.connect_with(options).await?;

    other.execute("BEGIN IMMEDIATE").await?;
    assert_is!(Conflict, pool.execute("CREATE TABLE t (id)").await);
    let only_connection = pool.acquire().await?;
    assert_is!(Overload, pool.acquire().await);
    drop(only_connection);
    pool.close().await;
    assert_is!(Permanent, pool.acquire().await);
    Ok(())
}

#[test]
fn it_warns_only_of_an_error_that_it_cannot_read() {
    use retry_runtime::{on::Transient, retrying};

    #[derive(Debug, thiserror::Error)]
    #[error(transparent)]
    struct Hidden(sqlx::Error);
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber =
        tracing_subscriber::fmt().with_max_level(tracing_subscriber::filter::LevelFilter::DEBUG);
    tracing_subscriber::util::SubscriberInitExt::init(
        subscriber.with_writer(log.reopen().unwrap()).finish(),
    );
    let lost = || sqlx::Error::Io(std::io::ErrorKind::UnexpectedEof.into());
    retrying!(name = "read", on = Retryable, || Err::<(), _>(
        sqlx::Error::RowNotFound
    ))
    .unwrap_err();
    retrying!(
        name = "read",
        max = 0,
        on = Transient | Retryable,
        || Err::<(), _>(lost())
    )
    .unwrap_err();
    retrying!(name = "bare", on = Transient, || Err::<(), _>(lost())).unwrap_err();
    retrying!(
        name = "boxed",
        on = Transient,
        || anyhow::Result::<()>::Err(sqlx::Error::PoolTimedOut.into())
    )
    .unwrap_err();
    retrying!(name = "hidden", on = Retryable, || Err::<(), _>(Hidden(
        lost()
    )))
    .unwrap_err();
    #[cfg(not(feature = "older"))]
    retrying!(name = "status", on = Transient, || {
        anyhow::Result::<()>::Err(ureq::Error::StatusCode(503).into())
    })
    .unwrap_err();
    let without_on = retrying!(
        name = "without_on",
        max = 0,
        |attempt| -> sqlx::Result<()> {
            _ = attempt.committing();
            Err(lost())
        }
    );
    let log = std::fs::read_to_string(log).unwrap();
    let warning = |name| {
        log.lines()
            .find(|line| line.contains("\"unread\"") && line.contains(&format!("name=\"{name}\"")))
    };
    assert!(
        without_on.is_err() && warning("read").is_none() && !log.contains("version_mismatch"),
        "{log}"
    );
    for (name, advice) in [
        ("bare", "drivers(sqlx)"),
        ("boxed", "drivers(sqlx)"),
        ("without_on", "drivers(sqlx)"),
        ("hidden", "ErrorSource"),
        #[cfg(not(feature = "older"))]
        ("status", "drivers(ureq)"),
    ] {
        assert!(
            warning(name).is_some_and(|line| line.contains(advice)),
            "{name}: {log}"
        );
    }
}
