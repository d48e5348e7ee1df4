//! `check_retries` over the manual's recipes, as they are written there, and against real servers.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use retry_runtime::testing::{check_retries, check_retries_blocking};
use sqlx::{Executor, PgPool};

use crate::http::client;
use crate::http::example::http_server::{Reply, serve};
use crate::postgres::example::postgres_server::Server;

fn hello() -> String {
    format!("http://{}/", serve(|_| Reply::Ok("hello".into())).unwrap())
}

recipe! { readmes_http_call = "README-get";
    #[tokio::test]
    async fn is_safe() {
        let (client, url) = (client(), hello());
        check_retries(async || get(&client, &url).await).await;
    }
}

recipe! { readmes_post = "README-charge";
    #[tokio::test]
    async fn is_safe() {
        let (client, paths) = (client(), Arc::new(Mutex::new(Vec::new())));
        let charged = paths.clone();
        let address = serve(move |request| {
            charged.lock().unwrap().push(request.path.clone());
            Reply::Ok(String::new())
        });
        let (address, mut run) = (address.unwrap(), 0);
        check_retries(async || {
            run += 1;
            charge(&client, &format!("http://{address}/{run}")).await?;
            anyhow::Ok(paths.lock().unwrap().iter().filter(|path| **path == format!("/{run}")).count())
        })
        .await;
    }
}

recipe! { refusal_with_a_body = "recipes-ask";
    #[tokio::test]
    async fn is_safe() {
        let (client, url) = (client(), hello());
        check_retries(async || ask(&client, &url).await).await;
    }
}

recipe! { idempotency_key = "retrying-safely-place";
    #[tokio::test]
    async fn is_safe() {
        let (client, orders) = (client(), Arc::new(Mutex::new(BTreeSet::new())));
        let placed = orders.clone();
        let address = serve(move |request| {
            placed.lock().unwrap().insert((request.path.clone(), request.header("idempotency-key").unwrap().to_owned()));
            Reply::Ok(String::new())
        });
        let (address, mut run) = (address.unwrap(), 0);
        check_retries(async || {
            // A request that was cut off may arrive after its run.
            run += 1;
            place(&client, &format!("http://{address}/{run}"), "tea".into()).await?;
            anyhow::Ok(orders.lock().unwrap().iter().filter(|(path, _)| *path == format!("/{run}")).count())
        })
        .await;
    }
}

recipe! { restored_reader = "retrying-safely-upload";
    #[test]
    fn is_safe() {
        check_retries_blocking(|| upload("/notes/".into(), &mut Cursor::new("hello"), 2));
    }
}

recipe! { worker = "retrying-safely-forward";
    /// The order whose attempt failed is left to the queue, so only one sent twice is a bug.
    #[tokio::test]
    async fn is_safe() {
        let (client, seen) = (client(), Arc::new(Mutex::new(Vec::new())));
        let received = seen.clone();
        let address = serve(move |request| {
            received.lock().unwrap().push((request.path.clone(), request.body.clone()));
            Reply::Ok(String::new())
        });
        let (address, mut run) = (address.unwrap(), 0);
        check_retries(async || {
            run += 1;
            let ((queue, mut orders), (_stop, stop)) = (mpsc::channel(2), watch::channel(false));
            queue.send("tea".into()).await?;
            queue.send("cake".into()).await?;
            drop(queue);
            forward(&client, &format!("http://{address}/{run}"), &mut orders, stop).await?;
            let seen = seen.lock().unwrap();
            anyhow::Ok(seen.len() - BTreeSet::from_iter(&*seen).len())
        })
        .await;
    }
}

recipe! { metered_tokens = "limiters-complete";
    #[tokio::test]
    async fn is_safe() {
        let address = serve(|_| Reply::Ok(r#"{"usage": {"total_tokens": 12}}"#.into()));
        let (client, url) = (client(), format!("http://{}/", address.unwrap()));
        check_retries(async || complete(&client, &url, "hello").await).await;
    }
}

recipe! { tasks = "retrying-safely-reserve";
    #[tokio::test]
    async fn is_safe() {
        check_retries(async || checkout(7).await).await;
    }
}

recipe! { replacing_a_file = "databases-and-files-replace";
    #[test]
    fn is_safe() {
        check_retries_blocking(|| {
            let folder = tempfile::tempdir()?;
            replace(&folder.path().join("state"), b"new")?;
            io::Result::Ok((fs::read(folder.path().join("state"))?, fs::read_dir(folder.path())?.count()))
        });
    }
}

/// Gives what `query` finds after `work`, on empty tables.
pub async fn after<E>(
    url: &str,
    work: impl AsyncFnOnce(&PgPool) -> Result<(), E>,
    query: &'static str,
) -> anyhow::Result<i64>
where
    anyhow::Error: From<E>,
{
    // A statement that was cut off in an earlier run may still be on its way.
    const END_THE_OTHERS: &str = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                                  WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
    const FRESH: &str = "DROP TABLE IF EXISTS accounts, charges, holds, posts, rows, tags, users;
                         CREATE TABLE accounts AS SELECT 1 AS id, 0::int8 AS balance;
                         CREATE TABLE charges (order_id int8); CREATE TABLE rows (id int8);
                         CREATE TABLE holds AS SELECT 0::int8 AS amount;
                         CREATE TABLE posts (text text); CREATE TABLE tags (name text UNIQUE);
                         CREATE TABLE users (id bigserial, email text UNIQUE)";
    let pool = PgPool::connect(url).await?;
    let mut first = pool.acquire().await?;
    while first.execute(END_THE_OTHERS).await?.rows_affected() > 0 {}
    first.execute(FRESH).await?;
    drop(first);
    work(&pool).await?;
    Ok(sqlx::query_scalar(query).fetch_one(&pool).await?)
}

const BALANCE: &str = "SELECT balance FROM accounts";
pub const CHARGES: &str = "SELECT count(*) FROM charges";

#[tokio::test]
#[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
async fn a_lone_update_is_found() {
    retry_runtime::error_class!(Retryable, drivers(sqlx));
    #[retry_runtime::retry(on = Retryable, timeout = "30s")]
    async fn update(pool: &PgPool, statement: &'static str) -> sqlx::Result<()> {
        pool.execute(statement).await.map(drop)
    }
    let server = Server::start().unwrap();
    let url = &server.url();
    let check = |statement| {
        check_retries(async move || {
            after(url, async |pool| update(pool, statement).await, BALANCE).await
        })
    };
    let panic = AssertUnwindSafe(check("UPDATE accounts SET balance = balance + 100"))
        .catch_unwind()
        .await
        .unwrap_err();
    assert!(
        panic
            .downcast::<String>()
            .unwrap()
            .contains("expected: Ok(100)\n   |    found: Ok(200)")
    );
    check("UPDATE accounts SET balance = 100").await;
}

recipe! { readmes_transaction = "README-pay";
    #[tokio::test]
    #[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
    async fn is_safe() {
        let server = Server::start().unwrap();
        check_retries(async || after(&server.url(), async |pool| pay(pool, 7).await, CHARGES).await).await;
    }
}

recipe! { ignoring_an_error = "databases-and-files-publish";
    #[tokio::test]
    #[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
    async fn is_safe() {
        let server = Server::start().unwrap();
        let work = async |pool: &PgPool| {
            publish(pool, "one", "rust").await?;
            publish(pool, "two", "rust").await
        };
        check_retries(async || after(&server.url(), work, "SELECT count(*) FROM posts").await).await;
    }
}

recipe! { get_or_create = "databases-and-files-user_id";
    #[tokio::test]
    #[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
    async fn is_safe() {
        let server = Server::start().unwrap();
        let work = async |pool: &PgPool| user_id(pool, "ada").await.map(drop);
        check_retries(async || after(&server.url(), work, "SELECT count(*) FROM users").await).await;
    }
}

recipe! { read_only = "databases-and-files-available";
    #[tokio::test]
    #[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
    async fn is_safe() {
        let server = Server::start().unwrap();
        let work = async |pool: &PgPool| available(pool).await.map(drop);
        check_retries(async || after(&server.url(), work, BALANCE).await).await;
    }
}

recipe! { long_work = "retrying-safely-import";
    #[tokio::test]
    #[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
    async fn is_safe() {
        let server = Server::start().unwrap();
        let import = async |pool: &PgPool| import(pool, &Vec::from_iter(0..1_500), &mut 0).await;
        check_retries(async || after(&server.url(), import, "SELECT count(*) FROM rows").await).await;
    }
}

recipe! { transaction_on_deadpool = "databases-and-files-pay";
    #[tokio::test]
    #[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
    async fn is_safe() {
        let server = Server::start().unwrap();
        let manager = || deadpool_postgres::Manager::new(server.url().parse().unwrap(), tokio_postgres::NoTls);
        let pay = async |_: &PgPool| pay(&Pool::builder(manager()).build().unwrap(), 1, 5).await;
        check_retries(async || after(&server.url(), pay, BALANCE).await).await;
    }
}

#[tokio::test]
#[ignore = "it takes ten seconds of real time"]
async fn a_run_that_hangs_is_a_finding() {
    let check = check_retries(async || {
        let permits = tokio::sync::Semaphore::new(1);
        retry_runtime::retrying!(async || {
            permits.acquire().await?.forget();
            tokio::task::yield_now().await;
            permits.add_permits(1);
            anyhow::Ok(())
        })
        .await
    });
    let finding = *AssertUnwindSafe(check)
        .catch_unwind()
        .await
        .unwrap_err()
        .downcast::<String>()
        .unwrap();
    assert!(
        finding.contains("cut off") && finding.contains("found: the scenario hangs"),
        "{finding}"
    );
}
