//! Batches and streams that keep their progress, against real servers.

#[path = "../../examples/support/http_server.rs"]
#[expect(clippy::duplicate_mod, reason = "each example brings its own server")]
mod http_server;

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use futures::{StreamExt, TryStreamExt};
use http_server::{Reply, serve};
use retry_runtime::testing::{Sandbox, check_retries};
use support::{RngExt, rng};

use crate::http::client;
use crate::postgres::example::postgres_server::Server;

type Rows = Arc<Mutex<BTreeSet<(String, u32)>>>;

/// Gives its URL, and what it has taken under each path.
fn table(throttles: impl FnMut(u32) -> bool + Send + 'static) -> (String, Rows) {
    let (rows, throttles) = (Rows::default(), Mutex::new(throttles));
    let taken = rows.clone();
    let address = serve(move |request| {
        let items: Vec<u32> = serde_json::from_str(&request.body).unwrap();
        let (unprocessed, written): (Vec<_>, Vec<_>) = items
            .into_iter()
            .partition(|item| throttles.lock().unwrap()(*item));
        taken
            .lock()
            .unwrap()
            .extend(written.into_iter().map(|item| (request.path.clone(), item)));
        Reply::Ok(format!("{unprocessed:?}"))
    });
    (format!("http://{}", address.unwrap()), rows)
}

recipe! { batch = "recipes-write_all";
    #[tokio::test]
    async fn every_item_is_written_behind_a_breaker_and_a_budget() {
        let (_sandbox, client) = (Sandbox::enter(), client());
        for each_call in [25, 10_000] {
            let mut rng = rng(1);
            let (url, rows) = table(move |_| rng.random_bool(0.05));
            for items in Vec::from_iter(0..10_000).chunks(each_call) {
                write_all(&client, &url, &mut items.to_vec()).await.unwrap();
            }
            assert_eq!(rows.lock().unwrap().len(), 10_000);
        }
    }

    #[tokio::test]
    async fn leftovers_back_off_and_go_back_to_the_caller_with_an_error() {
        let (sandbox, (url, rows), mut left) = (Sandbox::enter(), table(|item| item % 10 == 3), Vec::from_iter(0..20));
        write_all(&client(), &url, &mut left).await.unwrap_err();
        assert_eq!((left, rows.lock().unwrap().len(), sandbox.waits().len()), (vec![3, 13], 18, 10));
    }

    #[tokio::test]
    async fn is_safe() {
        let (client, (url, rows), mut run) = (client(), table(|_| false), 0);
        check_retries(async || {
            run += 1;
            write_all(&client, &format!("{url}/{run}"), &mut Vec::from_iter(0..60)).await?;
            anyhow::Ok(rows.lock().unwrap().iter().filter(|(path, _)| *path == format!("/{run}")).count())
        })
        .await;
    }
}

#[tokio::test]
async fn server_sent_events_that_break_off_come_once_each() {
    use retry_runtime::{http::CheckStatus, on::Transient, resuming};
    let address = serve(|request| {
        let first = request
            .header("last-event-id")
            .unwrap()
            .parse::<u32>()
            .unwrap()
            + 1;
        let events = String::from_iter(
            (first..=50)
                .take(3)
                .map(|id| format!("id: {id}\ndata: .\n\n")),
        );
        let events = if first + 3 > 50 {
            events
        } else {
            format!("{events}id: 9")
        };
        let length = events.len() + usize::from(first + 3 <= 50);
        Reply::Raw(
            format!(
                "HTTP/1.1 200 -\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{events}"
            )
            .into(),
        )
    });
    let (_sandbox, client, url) = (
        Sandbox::enter(),
        client(),
        format!("http://{}", address.unwrap()),
    );
    let events = resuming!(
        on = Transient,
        breaker = "feed",
        from = "0".to_owned(),
        next = |at, event| at.clone_from(&event.id),
        async |at| {
            let reply = client
                .get(&url)
                .header("last-event-id", at)
                .send()
                .await?
                .check_status()?;
            let events = eventsource_stream::EventStream::new(reply.bytes_stream());
            anyhow::Ok(events.map_err(|error| match error {
                eventsource_stream::EventStreamError::Transport(error) => error.into(),
                other => anyhow::anyhow!(other),
            }))
        }
    );
    let ids: Vec<u32> = events
        .map_ok(|event| event.id.parse::<u32>().unwrap())
        .try_collect()
        .await
        .unwrap();
    assert_eq!(ids, Vec::from_iter(1..=50));
}

recipe! { keyset = "recipes-orders";
    #[tokio::test]
    #[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
    async fn rows_come_once_each_through_a_restart() {
        let server = Server::start().unwrap();
        let pool = sqlx::PgPool::connect(&server.url()).await.unwrap();
        // Its rows come slowly, so that the server is still at work when it is stopped.
        let tables = "CREATE TABLE ids (id int8 PRIMARY KEY); INSERT INTO ids SELECT generate_series(1, 3000);
                      ALTER DATABASE postgres SET enable_sort = off;
                      CREATE VIEW orders AS SELECT id FROM ids WHERE pg_sleep(0.001) IS NOT NULL";
        sqlx::raw_sql(tables).execute(&pool).await.unwrap();
        let pool = sqlx::PgPool::connect(&server.url()).await.unwrap();
        let (sandbox, mut rows) = (Sandbox::with_executor_clock(), orders(&pool));
        let mut ids = vec![rows.try_next().await.unwrap().unwrap()];
        server.control("restart").unwrap();
        ids.extend(rows.map(Result::unwrap).collect::<Vec<_>>().await);
        assert!(ids.into_iter().eq(1..=3_000) && !sandbox.waits().is_empty());
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
    async fn is_safe() {
        let server = Server::start().unwrap();
        let pool = sqlx::PgPool::connect(&server.url()).await.unwrap();
        let table = "CREATE TABLE orders AS SELECT generate_series(1, 3)::int8 AS id";
        sqlx::raw_sql(table).execute(&pool).await.unwrap();
        check_retries(async || {
            let pool = sqlx::PgPool::connect(&server.url()).await?;
            orders(&pool).try_collect::<Vec<_>>().await
        })
        .await;
    }
}

#[test]
#[ignore = "needs redis-server"]
fn entries_of_a_redis_stream_come_once_each_through_killed_connections() {
    type Entry = (String, (String, u32));
    retry_runtime::error_class!(Retryable, drivers(redis));
    let folder = tempfile::tempdir().unwrap();
    let mut server = Command::new("redis-server");
    server
        .args(["--port", "0", "--unixsocket", "socket", "--save", ""])
        .current_dir(&folder)
        .stdout(Stdio::null());
    let mut server = server.spawn().unwrap();
    let client =
        redis::Client::open(format!("redis+unix://{}/socket", folder.path().display())).unwrap();
    let mut admin =
        retry_runtime::retrying!(max = 50, cap = "100ms", || client.get_connection()).unwrap();
    for number in 0..100 {
        redis::cmd("XADD")
            .arg("feed")
            .arg("*")
            .arg("number")
            .arg(number)
            .exec(&mut admin)
            .unwrap();
    }

    let sandbox = Sandbox::enter();
    let entries = retry_runtime::resuming!(
        on = Retryable,
        from = "0".to_owned(),
        next = |at, entry: &Entry| at.clone_from(&entry.0),
        |mut at: String| {
            let mut connection = client.get_connection()?;
            redis::RedisResult::Ok(std::iter::from_fn(move || {
                let read = redis::cmd("XRANGE")
                    .arg("feed")
                    .arg(format!("({at}"))
                    .arg(&["+", "COUNT", "1"])
                    .query(&mut connection);
                let entry = read
                    .map(|mut entries: Vec<Entry>| entries.pop())
                    .transpose()?;
                Some(entry.inspect(|entry| at.clone_from(&entry.0)))
            }))
        }
    );
    let kill = |number: &u32| {
        if number % 10 == 5 {
            redis::cmd("CLIENT")
                .arg(&["KILL", "TYPE", "normal"])
                .exec(&mut admin)
                .unwrap();
        }
    };
    let numbers = Vec::from_iter(entries.map(|entry| entry.unwrap().1.1).inspect(kill));
    server.kill().and(server.wait()).unwrap();
    assert_eq!(
        (numbers, sandbox.waits().len()),
        (Vec::from_iter(0..100), 10)
    );
}
