//! What the option `transaction` adds to a transaction of one INSERT, on loopback: `cargo run
//! --release --example check_cost`.

#[expect(dead_code, reason = "it needs two of the servers")]
mod servers;

use std::time::Instant;

use anyhow::Result;
use retry_runtime::{error_class, retrying};
use sea_orm::{ConnectionTrait, TransactionTrait};
use servers::{Postgres, Server};
use sqlx::Executor;
use tokio_postgres::NoTls;

error_class!(
    Retryable,
    drivers(sqlx, deadpool_postgres, rusqlite, sea_orm)
);

const TABLE: &str = "CREATE TABLE t (id integer)";
const INSERT: &str = "INSERT INTO t VALUES (1)";
const ROUNDS: usize = 5_000;

/// Runs the two in turn, and prints the median of each.
macro_rules! compare {
    ($driver:literal, $by_hand:expr, $with_option:expr) => {{
        let (mut by_hand, mut with_option) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let start = Instant::now();
            $by_hand?;
            by_hand.push(start.elapsed());
            let start = Instant::now();
            $with_option?;
            with_option.push(start.elapsed());
        }
        let [by_hand, with_option] = [by_hand, with_option]
            .map(|mut times| times.select_nth_unstable(ROUNDS / 2).1.as_secs_f64() * 1e6);
        println!(
            "{:<22}{by_hand:>6.0} µs by hand, {with_option:>4.0} µs with `transaction`",
            $driver
        );
    }};
}

/// For sqlx and sea-orm, which begin alike.
macro_rules! compare_on_pool {
    ($driver:literal, $pool:expr, $execute:ident) => {{
        let pool = $pool;
        compare!(
            $driver,
            {
                #[allow(unused_mut)]
                let mut tx = pool.begin().await?;
                tx.$execute(INSERT).await?;
                tx.commit().await
            },
            retrying!(
                transaction(tx = pool.begin().await?),
                on = Retryable,
                async || anyhow::Ok(tx.$execute(INSERT).await.map(|_| ())?)
            )
            .await
        );
    }};
}

async fn async_drivers(postgres: &Postgres) -> Result<()> {
    let pool = deadpool_postgres::Pool::builder(deadpool_postgres::Manager::new(
        postgres.url().parse()?,
        NoTls,
    ))
    .build()?;
    compare!(
        "deadpool-postgres",
        {
            let mut db = pool.get().await?;
            let tx = db.transaction().await?;
            tx.batch_execute(INSERT).await?;
            tx.commit().await
        },
        retrying!(
            transaction(db = pool.get().await?, tx = db.transaction().await?),
            async || anyhow::Ok(tx.batch_execute(INSERT).await?)
        )
        .await
    );
    compare_on_pool!(
        "sqlx, PostgreSQL",
        sqlx::PgPool::connect(&postgres.url()).await?,
        execute
    );
    compare_on_pool!(
        "sea-orm, PostgreSQL",
        sea_orm::Database::connect(postgres.url()).await?,
        execute_unprepared
    );

    let mariadb = Server::mariadb();
    let url = format!("mysql://root@127.0.0.1:{}", mariadb.port);
    sqlx::MySqlPool::connect(&url)
        .await?
        .execute("CREATE DATABASE shop; SET GLOBAL innodb_flush_log_at_trx_commit = 0")
        .await?;
    let pool = sqlx::MySqlPool::connect(&format!("{url}/shop")).await?;
    pool.execute(TABLE).await?;
    compare_on_pool!("sqlx, MariaDB", pool, execute);

    let pool = sqlx::sqlite::SqlitePoolOptions::new()
        .max_connections(1)
        .connect("sqlite::memory:")
        .await?;
    pool.execute(TABLE).await?;
    compare_on_pool!("sqlx, SQLite", pool, execute);
    Ok(())
}

fn main() -> Result<()> {
    let server = Postgres::start().map_err(|error| anyhow::anyhow!("{error}"))?;
    let mut db = postgres::Client::connect(&server.url(), NoTls)?;
    db.batch_execute(TABLE)?;
    macro_rules! compare_on_connection {
        ($driver:literal, $db:ident, $execute:ident) => {
            compare!(
                $driver,
                {
                    #[allow(unused_mut)]
                    let mut tx = $db.transaction()?;
                    tx.$execute(INSERT)?;
                    tx.commit()
                },
                retrying!(transaction(tx = $db.transaction()?), || anyhow::Ok(
                    tx.$execute(INSERT)?
                ))
            )
        };
    }
    compare_on_connection!("postgres", db, batch_execute);
    let mut db = rusqlite::Connection::open_in_memory()?;
    db.execute_batch(TABLE)?;
    compare_on_connection!("rusqlite", db, execute_batch);
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async_drivers(&server))
}
