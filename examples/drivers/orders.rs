//! Orders that are charged at most once, through contention, a restart of the server, and connections that are cut.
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
use retry_runtime::events::Reason;
use retry_runtime::{Breaker, BreakerConfig, CircuitOpen, ErrorSource, error_class, retry, stats};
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

/// No fallback runs for a commit in doubt, so `NotPlaced` is certain.
#[retry(
    max = 50,
    base = "5ms",
    cap = "100ms",
    on = Retryable,
    breaker = "db",
    budget = "db",
    nested = "outer",
    attempt = attempt,
    fallback = |error| Err(Error::NotPlaced(Box::new(error)))
)]
async fn place(pool: &Pool, order: i32) -> Result<(), Error> {
    let mut db = pool.get().await?;
    let transaction = db.build_transaction().isolation_level(IsolationLevel::Serializable).start().await?;
    let sold: i32 = transaction.query_one("SELECT sold FROM stock", &[]).await?.get(0);
    transaction.execute("UPDATE stock SET sold = $1", &[&(sold + 1)]).await?;
    // Nothing but `committing` keeps this row from being written twice.
    transaction.execute("INSERT INTO charges VALUES ($1)", &[&order]).await?;
    attempt.committing();
    Ok(transaction.commit().await?)
}

#[derive(Debug, Default)]
pub struct Report {
    pub confirmed: Vec<i32>,
    pub in_doubt: Vec<i32>,
    /// How often an order was certainly not placed, and so went back in the queue.
    pub requeued: u32,
    /// An order is here once for each time that it was charged.
    pub charged: Vec<i32>,
}

async fn work(pool: Pool, orders: impl Iterator<Item = i32>) -> Report {
    let mut report = Report::default();
    for order in orders {
        loop {
            match place(&pool, order).await {
                Ok(()) => break report.confirmed.push(order),
                Err(Error::NotPlaced(_)) => report.requeued += 1,
                Err(_) => break report.in_doubt.push(order),
            }
            tokio::time::sleep(COOLDOWN).await;
        }
    }
    report
}

fn pool(port: u16) -> anyhow::Result<Pool> {
    let config = format!("host=127.0.0.1 port={port} user=postgres").parse()?;
    Ok(Pool::builder(Manager::new(config, NoTls)).max_size(WORKERS).build()?)
}

async fn select(server: &Server, query: &str) -> anyhow::Result<Vec<i32>> {
    Ok(pool(server.port)?.get().await?.query(query, &[]).await?.iter().map(|row| row.get(0)).collect())
}

fn calls_in_doubt() -> u64 {
    stats::snapshot().functions.iter().filter_map(|function| function.failures.get(&Reason::InDoubt)).sum()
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
    let (pool, doubts_before) = (pool(port)?, calls_in_doubt());
    let share = |worker| (0..ORDERS).skip(worker).step_by(WORKERS);
    let workers: JoinSet<_> = (0..WORKERS).map(|worker| work(pool.clone(), share(worker))).collect();
    meanwhile.await?;

    let mut report = Report::default();
    for part in workers.join_all().await {
        report.confirmed.extend(part.confirmed);
        report.in_doubt.extend(part.in_doubt);
        report.requeued += part.requeued;
    }
    report.charged = select(server, "SELECT order_id FROM charges ORDER BY 1").await?;
    ensure!(report.charged.windows(2).all(|pair| pair[0] != pair[1]), "an order was charged twice");
    ensure!(report.confirmed.iter().all(|order| report.charged.contains(order)), "a confirmed order was not charged");
    ensure!(calls_in_doubt() - doubts_before == report.in_doubt.len() as u64, "an order failed for another reason");
    Ok(report)
}

async fn restart_on_the_way(server: &Arc<Server>) -> anyhow::Result<()> {
    while select(server, "SELECT sold FROM stock").await?[0] < ORDERS / 4 {}
    let server = server.clone();
    tokio::task::spawn_blocking(move || server.control("restart")).await?
}

/// With contention alone, with a restart, and with cut connections.
pub async fn three_days() -> anyhow::Result<[Report; 3]> {
    stats::enable();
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
    println!("{ORDERS} orders on one row  confirmed  in doubt  charged  requeued");
    for (day, report) in ["contention", "a restart", "cut connections"].into_iter().zip(three_days().await?) {
        let Report { confirmed, in_doubt, charged, requeued } = report;
        println!("{day:<21}  {:>9}  {:>8}  {:>7}  {requeued:>8}", confirmed.len(), in_doubt.len(), charged.len());
    }
    println!("No order was charged twice, and each that was confirmed was charged.");
    Ok(())
}
