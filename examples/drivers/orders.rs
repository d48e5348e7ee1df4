//! Orders that are charged exactly once under three retrying layers: through contention, a restart
//! of the server, connections that are cut, and a failover.
//!
//! It needs PostgreSQL's programs installed, and starts servers of its own.

#[path = "support/cutting_proxy.rs"]
mod cutting_proxy;
#[path = "support/postgres_server.rs"]
pub mod postgres_server;

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use deadpool_postgres::{Manager, Pool, PoolError, Runtime};
use postgres_server::Server;
use retry_runtime::{
    Breaker, BreakerConfig, CircuitOpen, ErrorSource, error_class, retry, retrying,
};
use tokio::task::JoinSet;
use tokio_postgres::IsolationLevel::Serializable;
use tokio_postgres::NoTls;

pub const ORDERS: i32 = 400;
const WORKERS: usize = 8;
const COOLDOWN: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error, ErrorSource)]
enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Db(#[from] tokio_postgres::Error),
    #[error("no connection")]
    Pool(#[from] PoolError),
    #[error("the database is away")]
    Away(#[from] CircuitOpen),
    #[error("the order was not placed")]
    NotPlaced(#[source] Box<Error>),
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
    transaction(db = pool.get().await?, tx = db.build_transaction().isolation_level(Serializable).start().await?),
    max = 50,
    cap = "100ms",
    timeout = "5s",
    deadline = "10s",
    on = Retryable,
    breaker = "db",
    budget = "db",
    fallback = |error| Err(Error::NotPlaced(Box::new(error)))
)]
async fn charge(pool: &Pool, order: i32) -> Result<(), Error> {
    let sold: i32 = tx.query_one("SELECT sold FROM stock", &[]).await?.get(0);
    tx.execute("UPDATE stock SET sold = $1", &[&(sold + 1)])
        .await?;
    // No unique index keeps this row from being written twice.
    tx.execute("INSERT INTO charges VALUES ($1)", &[&order])
        .await?;
    Ok(())
}

#[retry(max = "forever", base = "5ms", cap = "100ms", timeout = "5s", deadline = "1m", on = Retryable)]
async fn is_charged(pool: &Pool, order: i32) -> Result<bool, Error> {
    let db = pool.get().await?;
    // A commit that is still on its way holds this row, so the answer waits for it.
    db.execute("SELECT FROM stock FOR SHARE", &[]).await?;
    Ok(db
        .query_opt("SELECT FROM charges WHERE order_id = $1", &[&order])
        .await?
        .is_some())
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

/// It connects to whichever of the servers is the primary.
fn pool(ports: &[u16]) -> anyhow::Result<Pool> {
    let mut config: tokio_postgres::Config =
        "user=postgres target_session_attrs=read-write".parse()?;
    for port in ports {
        config.host("127.0.0.1").port(*port);
    }
    let pool = Pool::builder(Manager::new(config, NoTls)).max_size(WORKERS);
    Ok(pool
        .runtime(Runtime::Tokio1)
        .wait_timeout(Some(Duration::from_secs(2)))
        .build()?)
}

async fn select(server: &Server, query: &str) -> anyhow::Result<Vec<i32>> {
    Ok(pool(&[server.port])?
        .get()
        .await?
        .query(query, &[])
        .await?
        .iter()
        .map(|row| row.get(0))
        .collect())
}

/// Places the orders through `ports`, while `meanwhile` runs, and checks them against the `server`
/// that is then the primary.
async fn run(
    server: &Server,
    ports: &[u16],
    meanwhile: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<Report> {
    const TABLES: &str = "DROP TABLE IF EXISTS stock, charges; CREATE TABLE charges (order_id \
                          int);
                          CREATE TABLE stock AS SELECT 0 AS sold";
    let pool = pool(ports)?;
    retrying!(on = Retryable, async || anyhow::Ok(
        pool.get().await?.batch_execute(TABLES).await?
    ))
    .await?;
    let share = |worker| (0..ORDERS).skip(worker).step_by(WORKERS);
    let workers: JoinSet<_> = (0..WORKERS)
        .map(|worker| work(pool.clone(), share(worker)))
        .collect();
    meanwhile.await?;

    let mut report = Report::default();
    for part in workers.join_all().await {
        let part = part?;
        report.confirmed += part.confirmed;
        report.found += part.found;
        report.requeued += part.requeued;
    }
    let charged = select(server, "SELECT order_id FROM charges ORDER BY 1").await?;
    ensure!(
        charged.into_iter().eq(0..ORDERS),
        "an order was charged twice, or not at all"
    );
    Ok(report)
}

/// Lets a quarter of the orders through first.
async fn on_the_way(
    server: &Server,
    trouble: impl FnOnce() -> anyhow::Result<()> + Send + 'static,
) -> anyhow::Result<()> {
    while select(server, "SELECT sold FROM stock").await?[0] < ORDERS / 4 {}
    tokio::task::spawn_blocking(trouble).await?
}

/// With contention alone, with a restart, with cut connections, and with a failover.
pub async fn four_days() -> anyhow::Result<[Report; 4]> {
    Breaker::named("db").configure(BreakerConfig::new().cooldown(COOLDOWN));
    let server = Arc::new(Server::start()?);
    let (restarted, former) = (server.clone(), server.clone());
    let contention = run(&server, &[server.port], async { Ok(()) }).await?;
    let restart = run(
        &server,
        &[server.port],
        on_the_way(&server, move || restarted.control("restart")),
    )
    .await?;
    let cuts = run(
        &server,
        &[cutting_proxy::start(server.port).await?],
        async { Ok(()) },
    )
    .await?;

    // A standby that is not following when it is promoted lacks what the primary has confirmed.
    let standby = Arc::new(server.standby()?);
    while select(
        &server,
        "SELECT 1 FROM pg_stat_replication WHERE state = 'streaming'",
    )
    .await?
    .is_empty()
    {}
    let promoted = standby.clone();
    let fail_over = move || former.demote().and_then(|()| promoted.control("promote"));
    let failover = run(
        &standby,
        &[server.port, standby.port],
        on_the_way(&server, fail_over),
    )
    .await?;
    Ok([contention, restart, cuts, failover])
}

#[tokio::main(flavor = "current_thread")]
pub async fn main() -> anyhow::Result<()> {
    println!("{ORDERS} orders on one row  confirmed  found by on_doubt  requeued");
    for (day, report) in ["contention", "a restart", "cut connections", "a failover"]
        .into_iter()
        .zip(four_days().await?)
    {
        let Report {
            confirmed,
            found,
            requeued,
        } = report;
        println!("{day:<21}  {confirmed:>9}  {found:>17}  {requeued:>8}");
    }
    println!("Each order was charged exactly once.");
    Ok(())
}
