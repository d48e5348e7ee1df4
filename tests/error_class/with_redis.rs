//! redis, against Redis.

use std::time::Duration;

use redis::sentinel::Sentinel;
use redis::{Client, Connection, ErrorKind, RedisResult, Value};

use crate::judge::{Judged, assert_is, judge};
use crate::servers::{Server, free_port};

retry_runtime::error_class!(Retryable, drivers(redis));

fn url(server: &Server) -> String {
    format!("redis://127.0.0.1:{}", server.port)
}

fn connect(url: &str) -> RedisResult<Connection> {
    Client::open(url)?.get_connection()
}

fn send(connection: &mut Connection, words: &str) -> RedisResult<Value> {
    let words: Vec<_> = words.split(' ').collect();
    redis::cmd(words[0]).arg(&words[1..]).query(connection)
}

fn has_code(code: &str) -> impl Fn(&redis::RedisError) {
    move |error| assert_eq!(error.code(), Some(code))
}

#[tokio::test]
async fn a_server_that_is_slow_or_stops() {
    let mut server = Server::redis("");
    let socket = format!("unix://{}", server.folder.path().join("socket").display());
    let [mut slow, mut db, mut admin] =
        [&url(&server), &url(&server), &socket].map(|url| connect(url).unwrap());
    let mut shared = Client::open(url(&server))
        .unwrap()
        .get_multiplexed_async_connection()
        .await
        .unwrap();
    send(&mut db, "SET text a").unwrap();
    assert_is!(Permanent, send(&mut db, "INCR text"));
    assert_is!(Permanent, send(&mut db, "LPUSH text a"));
    slow.set_read_timeout(Some(Duration::from_millis(20)))
        .unwrap();
    assert_is!(Overload, send(&mut slow, "BLPOP empty 9"));

    assert_is!(Outage, send(&mut admin, "SHUTDOWN NOSAVE"));
    server.stop();
    for _ in 0..2 {
        assert_is!(Outage, send(&mut db, "GET text"));
        assert_is!(
            Outage,
            redis::cmd("PING").query_async::<String>(&mut shared).await
        );
    }
    assert_is!(Outage, connect(&url(&server)));
    assert_is!(Outage, connect(&socket));
    // A name with an empty label fails without asking any server.
    assert_is!(Outage, connect("redis://a..b"));
}

#[test]
fn a_wrong_password_is_permanent_and_a_full_server_is_not() {
    let server = Server::redis("--requirepass right --maxclients 2");
    let log_in = |password: &str| connect(&url(&server).replace("//", &format!("//:{password}@")));
    let _first = log_in("right").unwrap();
    assert_is!(Permanent, log_in("wrong"));
    let _second = (0..100).find_map(|_| log_in("right").ok()).unwrap();
    // The server hangs up at once, so its answer may be lost to a reset.
    let error = connect(&url(&server))
        .and_then(|mut db| send(&mut db, "PING"))
        .unwrap_err();
    let expected = if error.code().is_some() {
        Judged::Overload
    } else {
        Judged::Outage
    };
    assert_eq!(judge::<Retryable>(error.into()), expected);
}

#[test]
fn a_cluster_or_a_master_that_is_down() {
    let node = Server::redis(&format!(
        "--cluster-enabled yes --cluster-port {}",
        free_port()
    ));
    assert_is!(
        Outage,
        send(&mut connect(&url(&node)).unwrap(), "GET a").inspect_err(has_code("CLUSTERDOWN"))
    );

    let replica = Server::redis(&format!(
        "--replicaof 127.0.0.1 {} --replica-serve-stale-data no",
        free_port()
    ));
    let mut db = connect(&url(&replica)).unwrap();
    assert_is!(
        Outage,
        send(&mut db, "GET a").inspect_err(has_code("MASTERDOWN"))
    );
    assert_is!(
        Outage,
        send(&mut db, "SET a b").inspect_err(has_code("READONLY"))
    );
    assert_is!(
        Outage,
        redis::pipe().atomic().get("a").query::<Value>(&mut db)
    );

    let alone = Server::redis("--min-replicas-to-write 1");
    let mut db = connect(&url(&alone)).unwrap();
    assert_is!(
        Outage,
        send(&mut db, "SET a b").inspect_err(has_code("NOREPLICAS"))
    );
    assert_is!(
        Permanent,
        redis::pipe()
            .atomic()
            .cmd("NONSENSE")
            .query::<Value>(&mut db)
    );
    assert_is!(Permanent, connect(&format!("{}/99", url(&alone))));
}

#[test]
fn writes_go_on_through_a_failover_under_sentinel() {
    #[retry_runtime::retry(max = 200, base = "100ms", backoff = "constant", on = Retryable, keep(failures))]
    fn write(sentinel: &mut Sentinel, failures: &mut Vec<ErrorKind>) -> RedisResult<Value> {
        let primary = sentinel
            .master_for("main", None)
            .inspect_err(|error| failures.push(error.kind()))?;
        send(&mut primary.get_connection()?, "SET a b")
    }
    let mut primary = Server::redis("--repl-diskless-sync-delay 0");
    let replica = Server::redis(&format!("--replicaof 127.0.0.1 {}", primary.port));
    let is_in_sync = || {
        redis::cmd("INFO")
            .query::<String>(&mut connect(&url(&replica)).unwrap())
            .unwrap()
            .contains("link_status:up")
    };
    retry_runtime::retrying!(max = 200, base = "50ms", backoff = "constant", || {
        is_in_sync().then_some(())
    })
    .unwrap();
    let watcher = Server::sentinel(&primary);
    let (mut sentinel, mut failures) = (Sentinel::build(vec![url(&watcher)]).unwrap(), Vec::new());
    retry_runtime::retrying!(max = 200, base = "50ms", backoff = "constant", || sentinel
        .replica_for("main", None))
    .unwrap();

    primary.stop();
    write(&mut sentinel, &mut failures).unwrap();
    assert!(
        failures.contains(&ErrorKind::MasterNameNotFoundBySentinel),
        "{failures:?}"
    );
    assert_is!(Outage, sentinel.replica_for("main", None));
    assert_is!(
        Outage,
        Err::<(), _>(redis::RedisError::from((
            ErrorKind::ClusterConnectionNotFound,
            "no node"
        )))
    );
}

#[test]
fn a_server_that_is_loading_or_running_a_script() {
    let slow_loading =
        "--key-load-delay 1000 --loading-process-events-interval-bytes 1024 --rdbcompression no";
    let mut server = Server::redis(&format!(
        "--enable-debug-command yes --lua-time-limit 10 {slow_loading}"
    ));
    let [mut db, mut other, mut third] = [(); 3].map(|()| connect(&url(&server)).unwrap());
    let mut first_error = || {
        std::iter::repeat_with(|| send(&mut db, "GET a"))
            .find(Result::is_err)
            .unwrap()
    };
    send(&mut other, "DEBUG POPULATE 1000 key 100").unwrap();
    std::thread::scope(|threads| {
        threads.spawn(|| send(&mut other, "DEBUG RELOAD"));
        assert_is!(Outage, first_error().inspect_err(has_code("LOADING")));
    });
    std::thread::scope(|threads| {
        threads.spawn(|| {
            redis::cmd("EVAL")
                .arg("while true do end")
                .arg(0)
                .query::<Value>(&mut other)
        });
        let busy = first_error();
        let in_multi = redis::pipe()
            .atomic()
            .incr("a", 1)
            .query::<Value>(&mut third);
        let selecting = connect(&format!("{}/1", url(&server)));
        server.stop();
        assert_is!(Outage, in_multi);
        assert_is!(Outage, selecting);
        assert_is!(Outage, busy.inspect_err(has_code("BUSY")));
    });
}

#[test]
fn a_read_that_a_failover_unblocks_is_retried_and_one_that_an_operator_ends_is_not() {
    let (server, new_primary) = (Server::redis(""), Server::redis(""));
    let mut admin = connect(&url(&server)).unwrap();
    let mut read_until = |command: &dyn Fn(i64) -> String| {
        let mut worker = connect(&url(&server)).unwrap();
        let id = redis::cmd("CLIENT").arg("ID").query(&mut worker).unwrap();
        let reading = std::thread::spawn(move || send(&mut worker, "BLPOP jobs 20"));
        while !redis::cmd("INFO")
            .query::<String>(&mut admin)
            .unwrap()
            .contains("blocked_clients:1")
        {}
        send(&mut admin, &command(id)).unwrap();
        reading.join().unwrap().inspect_err(has_code("UNBLOCKED"))
    };
    assert_is!(
        Permanent,
        read_until(&|id| format!("CLIENT UNBLOCK {id} ERROR"))
    );
    assert_is!(
        Outage,
        read_until(&|_| format!("REPLICAOF 127.0.0.1 {}", new_primary.port))
    );
}
