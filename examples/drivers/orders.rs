//! Orders that are charged exactly once, under three retrying layers, through contention, a restart of the server, and connections that are cut.
//!
//! It needs PostgreSQL's programs installed, and starts a server of its own.

#[path = "support/cutting_proxy.rs"]
mod cutting_proxy;
#[path = "support/postgres_server.rs"]
pub mod postgres_server;

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use deadpool_postgres::{Manager, Pool, PoolError};
use postgres_server::Server;
use retry_runtime::{Breaker, BreakerConfig, CircuitOpen, ErrorSource, error_class, retry};
use tokio::task::JoinSet;
use tokio_postgres::{IsolationLevel, NoTls};

pub const ORDERS: i32 = 400;
const WORKERS: usize = 8;
const COOLDOWN: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Db(#[from] tokio_postgres::Error),
    #[error("no connection")]
    Pool(#[from] PoolError),
    #[error("the database is away")]
    Away(#[from] CircuitOpen),
    #[error("the order was not placed")]
    NotPlaced(#[source] Box<Error>),
}

impl ErrorSource for Error {
    fn error_source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Db(error) => Some(error),
            _ => None,
        }
    }
}

error_class!(Retryable, drivers(deadpool_postgres));

/// The handler. Its retries never charge again, not even when only the receipt fails.
#[retry(base = "50ms", on = Retryable)]
async fn checkout(pool: &Pool, order: i32) -> Result<Charged, Error> {
    let charged = place(pool, order).await?;
    is_charged(pool, order).await?;
    Ok(charged)
}

/// The service.
#[retry(
    on = Retryable,
    on_doubt = async |error| match is_charged(pool, order).await? {
        true => Ok(Charged::AsFoundLater),
        false => Err(Error::NotPlaced(Box::new(error))),
    }
)]
async fn place(pool: &Pool, order: i32) -> Result<Charged, Error> {
    charge(pool, order).await.map(|()| Charged::AsConfirmed)
}

/// The repository. No fallback runs for a commit in doubt, so `NotPlaced` is certain.
#[retry(
    max = 50,
    base = "5ms",
    cap = "100ms",
    on = Retryable,
    breaker = "db",
    budget = "db",
    attempt = attempt,
    fallback = |error| Err(Error::NotPlaced(Box::new(error)))
)]
async fn charge(pool: &Pool, order: i32) -> Result<(), Error> {
    let mut db = pool.get().await?;
    let transaction = db.build_transaction().isolation_level(IsolationLevel::Serializable).start().await?;
    let sold: i32 = transaction.query_one("SELECT sold FROM stock", &[]).await?.get(0);
    transaction.execute("UPDATE stock SET sold = $1", &[&(sold + 1)]).await?;
    // No unique index keeps this row from being written twice.
    transaction.execute("INSERT INTO charges VALUES ($1)", &[&order]).await?;
    attempt.committing();
    Ok(transaction.commit().await?)
}

#[retry(max = "forever", base = "5ms", cap = "100ms", deadline = "1m", on = Retryable)]
async fn is_charged(pool: &Pool, order: i32) -> Result<bool, Error> {
    let db = pool.get().await?;
    // A commit that is still on its way holds this row, so the answer waits for it.
    db.execute("SELECT FROM stock FOR SHARE", &[]).await?;
    Ok(db.query_opt("SELECT FROM charges WHERE order_id = $1", &[&order]).await?.is_some())
}

enum Charged {
    AsConfirmed,
    AsFoundLater,
}

#[derive(Debug, Default)]
pub struct Report {
    pub confirmed: u32,
    /// In doubt, and then found to be charged.
    pub found: u32,
    /// How often an order was certainly not placed, and so went back in the queue.
    pub requeued: u32,
}

async fn work(pool: Pool, orders: impl Iterator<Item = i32>) -> Result<Report, Error> {
    let mut report = Report::default();
    for order in orders {
        loop {
            match checkout(&pool, order).await {
                Ok(Charged::AsConfirmed) => break report.confirmed += 1,
                Ok(Charged::AsFoundLater) => break report.found += 1,
                Err(Error::NotPlaced(_)) => report.requeued += 1,
                Err(unsettled) => return Err(unsettled),
            }
            tokio::time::sleep(COOLDOWN).await;
        }
    }
    Ok(report)
}

fn pool(port: u16) -> anyhow::Result<Pool> {
    let config = format!("host=127.0.0.1 port={port} user=postgres").parse()?;
    Ok(Pool::builder(Manager::new(config, NoTls)).max_size(WORKERS).build()?)
}

async fn select(server: &Server, query: &str) -> anyhow::Result<Vec<i32>> {
    Ok(pool(server.port)?.get().await?.query(query, &[]).await?.iter().map(|row| row.get(0)).collect())
}

/// Places the orders through `port`, while `meanwhile` runs, and checks them against the database.
async fn run(
    server: &Server,
    port: u16,
    meanwhile: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<Report> {
    const TABLES: &str = "DROP TABLE IF EXISTS stock, charges; CREATE TABLE charges (order_id int);
                          CREATE TABLE stock AS SELECT 0 AS sold";
    pool(server.port)?.get().await?.batch_execute(TABLES).await?;
    let pool = pool(port)?;
    let share = |worker| (0..ORDERS).skip(worker).step_by(WORKERS);
    let workers: JoinSet<_> = (0..WORKERS).map(|worker| work(pool.clone(), share(worker))).collect();
    meanwhile.await?;

    let mut report = Report::default();
    for part in workers.join_all().await {
        let part = part?;
        report.confirmed += part.confirmed;
        report.found += part.found;
        report.requeued += part.requeued;
    }
    let charged = select(server, "SELECT order_id FROM charges ORDER BY 1").await?;
    ensure!(charged.into_iter().eq(0..ORDERS), "an order was charged twice, or not at all");
    Ok(report)
}

async fn restart_on_the_way(server: &Arc<Server>) -> anyhow::Result<()> {
    while select(server, "SELECT sold FROM stock").await?[0] < ORDERS / 4 {}
    let server = server.clone();
    tokio::task::spawn_blocking(move || server.control("restart")).await?
}

/// With contention alone, with a restart, and with cut connections.
pub async fn three_days() -> anyhow::Result<[Report; 3]> {
    Breaker::named("db").configure(BreakerConfig::new().cooldown(COOLDOWN));
    let server = Arc::new(Server::start()?);
    Ok([
        run(&server, server.port, async { Ok(()) }).await?,
        run(&server, server.port, restart_on_the_way(&server)).await?,
        run(&server, cutting_proxy::start(server.port).await?, async { Ok(()) }).await?,
    ])
}

#[tokio::main(flavor = "current_thread")]
pub async fn main() -> anyhow::Result<()> {
    println!("{ORDERS} orders on one row  confirmed  found by on_doubt  requeued");
    for (day, report) in ["contention", "a restart", "cut connections"].into_iter().zip(three_days().await?) {
        let Report { confirmed, found, requeued } = report;
        println!("{day:<21}  {confirmed:>9}  {found:>17}  {requeued:>8}");
    }
    println!("Each order was charged exactly once.");
    Ok(())
}
