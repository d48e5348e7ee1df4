//! SERIALIZABLE transfers that survive conflicts, deadlocks, a killed backend and a restart of the
//! server.
//!
//! It needs PostgreSQL's programs installed, and starts a server of its own.

#[path = "support/postgres_server.rs"]
pub mod postgres_server;

use std::collections::BTreeMap;
use std::sync::mpsc;

use postgres::{Client, Error, IsolationLevel, NoTls};
use postgres_server::Server;
use retry_runtime::retry;

retry_runtime::error_class!(Retryable, drivers(tokio_postgres = postgres));

pub const TELLERS: i32 = 6;
pub const TRANSFERS_EACH: i32 = 50;

pub struct Teller {
    url: String,
    connection: Option<Client>,
    /// The SQLSTATE of each error that was retried.
    pub retried: Vec<String>,
}

impl Teller {
    pub fn new(server: &Server) -> Self {
        Self {
            url: server.url(),
            connection: None,
            retried: Vec::new(),
        }
    }

    /// The whole transaction is retried. If the reply to `COMMIT` is lost, the key keeps the money
    /// from moving twice.
    #[retry(max = 500, base = "2ms", cap = "200ms", on = Retryable, attempt = attempt, on_retry = |error, _| self.recover(error))]
    pub fn transfer(&mut self, from: i32, to: i32, amount: i32) -> Result<(), Error> {
        let mut transaction = self
            .connect()?
            .build_transaction()
            .isolation_level(IsolationLevel::Serializable)
            .start()?;
        let key = attempt.idempotency_key();
        if transaction.execute(
            "INSERT INTO transfers VALUES ($1) ON CONFLICT DO NOTHING",
            &[&key],
        )? == 1
        {
            transaction.execute(
                "UPDATE accounts SET balance = balance - $1 WHERE id = $2",
                &[&amount, &from],
            )?;
            transaction.execute(
                "UPDATE accounts SET balance = balance + $1 WHERE id = $2",
                &[&amount, &to],
            )?;
        }
        transaction.commit()
    }

    fn connect(&mut self) -> Result<&mut Client, Error> {
        let client = match self.connection.take() {
            Some(client) => client,
            None => Client::connect(&self.url, NoTls)?,
        };
        Ok(self.connection.insert(client))
    }

    /// After anything but a conflict, the next attempt gets a new connection.
    fn recover(&mut self, error: &Error) {
        let sqlstate = error
            .code()
            .map_or("no connection", |sqlstate| sqlstate.code());
        if !sqlstate.starts_with("40") {
            self.connection = None;
        }
        self.retried.push(sqlstate.to_owned());
    }
}

pub fn create_bank(server: &Server) -> Result<Client, Error> {
    let mut admin = Client::connect(&server.url(), NoTls)?;
    admin.batch_execute(
        "CREATE TABLE transfers (key text PRIMARY KEY);
         CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL CHECK (balance >= 0));
         INSERT INTO accounts VALUES (0, 1000), (1, 1000);",
    )?;
    Ok(admin)
}

/// Runs every teller's transfers, killing their backends and restarting the server on the way.
/// Counts what was retried.
pub fn busy_day(server: &Server, admin: &mut Client) -> anyhow::Result<BTreeMap<String, u32>> {
    let (report, progress) = mpsc::sync_channel(0);
    let work = |number: i32, report: mpsc::SyncSender<()>| {
        let mut teller = Teller::new(server);
        for _ in 0..TRANSFERS_EACH {
            // Half of them go each way, and so lock the accounts in opposite orders.
            teller.transfer(number % 2, 1 - number % 2, 1 + number % 2)?;
            report.send(())?;
        }
        anyhow::Ok(teller.retried)
    };
    std::thread::scope(|threads| {
        let spawn = |(number, report)| threads.spawn(move || work(number, report));
        let tellers: Vec<_> = (0..TELLERS)
            .zip(std::iter::repeat(report))
            .map(spawn)
            .collect();
        for (done, ()) in progress.into_iter().enumerate() {
            match done {
                100 => admin.batch_execute(KILL_THE_OTHERS)?,
                200 => server.control("restart")?,
                _ => {}
            }
        }
        let mut retried = BTreeMap::new();
        for teller in tellers {
            teller
                .join()
                .expect("a teller does not panic")?
                .into_iter()
                .for_each(|code| *retried.entry(code).or_default() += 1);
        }
        Ok(retried)
    })
}

pub const KILL_THE_OTHERS: &str = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";

/// Both balances, and the number of transfers.
pub fn audit(server: &Server) -> Result<(Vec<i32>, i64), Error> {
    let query = "SELECT array(SELECT balance FROM accounts ORDER BY id), count(*) FROM transfers";
    let row = Client::connect(&server.url(), NoTls)?.query_one(query, &[])?;
    Ok((row.get(0), row.get(1)))
}

pub fn main() -> anyhow::Result<()> {
    let server = Server::start()?;
    let retried = busy_day(&server, &mut create_bank(&server)?)?;
    let (balances, transfers) = audit(&server)?;
    println!(
        "{transfers} transfers; the balances are {balances:?}, {} in all",
        balances.iter().sum::<i32>()
    );
    println!("errors that were retried: {retried:?}");
    Ok(())
}
