//! tokio-postgres, through its blocking twin, against PostgreSQL and PgBouncer.

use std::time::Duration;

use postgres::{Client, NoTls};

use crate::judge::{Judged, assert_is, judge};
use crate::servers::{Postgres, Server, hanging_up, raise};

retry_runtime::error_class!(Retryable, drivers(tokio_postgres = postgres));

fn connect(url: &str) -> Result<Client, postgres::Error> {
    Client::connect(url, NoTls)
}

fn at(port: u16) -> String {
    format!("postgres://postgres@127.0.0.1:{port}/postgres")
}

#[test]
fn conflicts_and_mistakes() {
    let server = Postgres::start().unwrap();
    let [mut one, mut two] = [(); 2].map(|()| connect(&server.url()).unwrap());
    one.batch_execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
        .unwrap();
    assert_is!(Permanent, one.batch_execute("INSERT INTO t VALUES (1)"));
    assert_is!(
        Permanent,
        one.batch_execute("SET LOCAL statement_timeout = 1; SELECT pg_sleep(9)")
    );
    assert_is!(
        Outage,
        one.batch_execute("SET TRANSACTION READ ONLY; DELETE FROM t")
    );
    assert_is!(Permanent, one.batch_execute(raise("08P01")));
    assert_is!(
        Permanent,
        connect(&server.url().replace("postgres@", "nobody@"))
    );
    assert_is!(Conflict, one.batch_execute(raise("40P01")));

    two.batch_execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT * FROM t")
        .unwrap();
    one.batch_execute("UPDATE t SET id = 2").unwrap();
    assert_is!(Conflict, two.batch_execute("UPDATE t SET id = 3"));
    two.batch_execute("ROLLBACK; BEGIN; LOCK t").unwrap();
    assert_is!(Conflict, one.batch_execute("SELECT 1; LOCK t NOWAIT"));
}

#[test]
fn a_server_that_stops_over_tcp_and_over_its_socket() {
    let server = Postgres::start().unwrap();
    let urls = [server.url(), server.socket_url()];
    let clients = urls.each_ref().map(|url| connect(url).unwrap());
    server.control("stop").unwrap();
    for (url, mut client) in urls.iter().zip(clients) {
        assert_is!(Outage, client.batch_execute("SELECT 1"));
        assert_is!(Outage, client.batch_execute("SELECT 1"));
        assert_is!(Outage, connect(url));
    }
    assert_is!(Outage, connect(&at(hanging_up())));
}

#[tokio::test]
async fn a_session_that_was_idle_for_too_long() {
    let server = Postgres::start().unwrap();
    for sql in [
        "SET idle_session_timeout = 50",
        "SET idle_in_transaction_session_timeout = 50; BEGIN",
    ] {
        let (client, connection) = tokio_postgres::connect(&server.url(), NoTls).await.unwrap();
        let connection = tokio::spawn(connection);
        client.batch_execute(sql).await.unwrap();
        assert_is!(
            Outage,
            connection
                .await
                .unwrap()
                .inspect_err(|error| assert!(error.code().is_some()))
        );
    }
}

#[test]
fn no_primary_yet_and_a_check_that_times_out() {
    let server = Postgres::start().unwrap();
    let standby = format!(
        "{}?options=-c%20default_transaction_read_only%3Don&target_session_attrs=read-write",
        server.url()
    );
    assert_is!(Outage, connect(&standby));

    let mut client = connect(&server.url()).unwrap();
    let backend = client
        .query_one("SELECT pg_backend_pid()", &[])
        .unwrap()
        .get::<_, i32>(0)
        .to_string();
    let signal = |name| {
        std::process::Command::new("sh")
            .args(["-c", "kill $0 $1", name, &backend])
            .status()
            .unwrap()
    };
    assert!(signal("-STOP").success());
    let checked = client.is_valid(Duration::from_millis(50));
    assert!(signal("-CONT").success());
    assert_is!(Overload, checked);
}

#[test]
fn pgbouncer_when_it_is_full_or_its_server_is_down() {
    let server = Postgres::start().unwrap();
    let bouncer = Server::pgbouncer(&server);
    let is_08p01 = |error: &postgres::Error| assert_eq!(error.code().unwrap().code(), "08P01");
    assert_is!(
        Permanent,
        connect(&format!("{}_typo", at(bouncer.port))).inspect_err(is_08p01)
    );
    assert_is!(
        Permanent,
        connect(&format!("{}?options=-cwork_mem%3D1MB", at(bouncer.port))).inspect_err(is_08p01)
    );

    let [mut holder, mut waiter, mut third] = [(); 3].map(|()| connect(&at(bouncer.port)).unwrap());
    assert_is!(Overload, connect(&at(bouncer.port)).inspect_err(is_08p01));
    holder.batch_execute("BEGIN").unwrap();
    // The client sees either PgBouncer's `query_wait_timeout` or only the close that follows it.
    let waits_in_vain = |client: &mut postgres::Client| {
        let error = client.batch_execute("SELECT 1").unwrap_err();
        let was_told = error
            .as_db_error()
            .is_some_and(|error| error.message() == "query_wait_timeout");
        assert_eq!(
            judge::<Retryable>(error.into()),
            if was_told {
                Judged::Overload
            } else {
                Judged::Outage
            }
        );
    };
    waits_in_vain(&mut waiter);
    server.control("stop").unwrap();
    assert_is!(Outage, holder.batch_execute("SELECT 1"));
    waits_in_vain(&mut third);
}

#[test]
fn an_insert_whose_backend_dies_is_not_repeated_under_except_connection_error() {
    #[retry_runtime::retry(base = "1ms", on = Retryable, except = retry_runtime::on::ConnectionError)]
    fn insert(port: u16, runs: &mut u32, die: &str) -> Result<(), postgres::Error> {
        *runs += 1;
        let mut client = connect(&at(port))?;
        client.batch_execute(&format!(
            "BEGIN; INSERT INTO charges VALUES (1); COMMIT; {die}"
        ))
    }
    let server = Postgres::start().unwrap();
    let bouncer = Server::pgbouncer(&server);
    connect(&at(server.port))
        .unwrap()
        .batch_execute("CREATE TABLE charges (id int)")
        .unwrap();
    let (terminate, crash) = (
        "SELECT pg_terminate_backend(pg_backend_pid())",
        "COPY (SELECT 1) TO PROGRAM 'kill -9 $PPID'",
    );
    // A crash restarts the server, so it comes last.
    for (port, die) in [
        (server.port, terminate),
        (server.port, raise("08006")),
        (bouncer.port, terminate),
        (bouncer.port, crash),
    ] {
        let mut runs = 0;
        let error = insert(port, &mut runs, die).unwrap_err();
        assert_eq!(runs, 1, "{error:?}");
        assert_eq!(judge::<Retryable>(error.into()), Judged::Outage);
    }
}
