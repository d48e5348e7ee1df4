//! Writers on separate connections share one SQLite file, with SQLite's own busy timeout switched
//! off.

use std::path::Path;
use std::time::Duration;

use retry_runtime::{retry, stats};
use rusqlite::{Connection, Result, TransactionBehavior};

retry_runtime::error_class!(Retryable, drivers(rusqlite));

pub const WRITERS: u32 = 8;
pub const WRITES_EACH: u32 = 125;

/// The function holds the whole transaction, which is rolled back if an attempt fails.
#[retry(
    name = "record",
    transaction(tx = db.transaction_with_behavior(TransactionBehavior::Immediate)?),
    max = 1_000,
    base = "1ms",
    cap = "50ms",
    on = Retryable
)]
pub fn record(db: &mut Connection, id: u32) -> Result<()> {
    tx.execute("UPDATE total SET orders = orders + 1", [])?;
    tx.execute("INSERT INTO orders (id) VALUES (?1)", [id])?;
    Ok(())
}

pub fn open(path: &Path) -> Result<Connection> {
    let db = Connection::open(path)?;
    db.busy_timeout(Duration::ZERO)?;
    Ok(db)
}

pub fn create(path: &Path) -> Result<Connection> {
    let db = open(path)?;
    db.execute_batch(
        "PRAGMA journal_mode = WAL;
         CREATE TABLE orders (id INTEGER UNIQUE);
         CREATE TABLE total (orders INTEGER);
         INSERT INTO total VALUES (0);",
    )?;
    Ok(db)
}

pub fn write_in_parallel(path: &Path) -> Result<()> {
    let write = |writer: u32| {
        let mut db = open(path)?;
        (0..WRITES_EACH).try_for_each(|write| record(&mut db, writer * WRITES_EACH + write))
    };
    std::thread::scope(|threads| {
        let writers: Vec<_> = (0..WRITERS)
            .map(|writer| threads.spawn(move || write(writer)))
            .collect();
        writers
            .into_iter()
            .try_for_each(|writer| writer.join().expect("a writer does not panic"))
    })
}

/// The rows, and the times that the counter went up.
pub fn totals(db: &Connection) -> Result<(u32, u32)> {
    db.query_row(
        "SELECT (SELECT count(*) FROM orders), orders FROM total",
        [],
        |row| Ok((row.get(0)?, row.get(1)?)),
    )
}

pub fn main() -> anyhow::Result<()> {
    stats::enable();
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("shop.db");
    let mut db = create(&path)?;
    write_in_parallel(&path)?;
    println!(
        "a duplicate is not retried: {}",
        record(&mut db, 0).unwrap_err()
    );
    let (rows, counted) = totals(&db)?;
    println!(
        "{rows} rows, counted {counted} times\n\n{}",
        stats::snapshot()
    );
    Ok(())
}
