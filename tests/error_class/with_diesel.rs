//! diesel, against PostgreSQL, MariaDB and SQLite, and its re-export of r2d2.

use std::time::Duration;

use diesel::connection::SimpleConnection;
use diesel::r2d2::{ConnectionManager, Pool};
use diesel::{Connection, MysqlConnection, PgConnection, RunQueryDsl, SqliteConnection, sql_query};

use crate::judge::assert_is;
use crate::servers::{Postgres, Server, hanging_up};

retry_runtime::error_class!(Retryable, drivers(diesel, r2d2 = diesel::r2d2));

#[test]
fn postgres() {
    let server = Postgres::start().unwrap();
    let [mut one, mut two] = [(); 2].map(|()| PgConnection::establish(&server.url()).unwrap());
    one.batch_execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
        .unwrap();
    assert_is!(Permanent, one.batch_execute("INSERT INTO t VALUES (1)"));
    assert_is!(Permanent, one.batch_execute("SELECT typo"));
    assert_is!(
        Permanent,
        PgConnection::establish(&server.url().replace("postgres@", "nobody@"))
    );

    let stale = two.build_transaction().serializable().run(|two| {
        two.batch_execute("SELECT * FROM t")?;
        one.batch_execute("UPDATE t SET id = id")?;
        two.batch_execute("DELETE FROM t")
    });
    assert_is!(Conflict, stale);
    one.batch_execute("BEGIN; DELETE FROM t WHERE id = 1")
        .unwrap();
    assert_is!(
        Conflict,
        two.batch_execute("SELECT * FROM t FOR UPDATE NOWAIT")
    );
    assert_is!(
        Conflict,
        two.batch_execute("SET LOCAL lock_timeout = 1; DELETE FROM t")
    );
    two.batch_execute("BEGIN; DELETE FROM t WHERE id = 2")
        .unwrap();
    std::thread::scope(|threads| {
        let by_one = threads.spawn(|| one.batch_execute("DELETE FROM t"));
        assert_is!(
            Conflict,
            two.batch_execute("DELETE FROM t")
                .and(by_one.join().unwrap())
        );
    });

    let mut db = PgConnection::establish(&server.url()).unwrap();
    let stopped_inside = db.transaction(|db| {
        server.control("stop").unwrap();
        sql_query("SELECT 1").execute(db)
    });
    assert_is!(Outage, stopped_inside);
    assert_is!(Outage, sql_query("SELECT 1").execute(&mut db));
    assert_is!(Outage, one.batch_execute("SELECT 1"));
    assert_is!(Outage, PgConnection::establish(&server.url()));
    assert_is!(Outage, PgConnection::establish(&server.socket_url()));
    assert_is!(
        Outage,
        PgConnection::establish(&format!("host=127.0.0.1 port={}", hanging_up()))
    );
}

#[test]
fn mariadb() {
    let mut server = Server::mariadb();
    let url = format!("mysql://root@127.0.0.1:{}", server.port);
    let [mut one, mut two] = [(); 2].map(|()| MysqlConnection::establish(&url).unwrap());
    one.batch_execute(
        "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, n INT); INSERT INTO d.t VALUES \
         (1, 0)",
    )
    .unwrap();
    assert_is!(
        Permanent,
        sql_query("INSERT INTO d.t VALUES (1, 0)").execute(&mut one)
    );
    assert_is!(
        Permanent,
        MysqlConnection::establish(&format!("{url}/typo"))
    );

    two.batch_execute("BEGIN; SELECT * FROM d.t").unwrap();
    one.batch_execute("UPDATE d.t SET n = 1; SET innodb_lock_wait_timeout = 0")
        .unwrap();
    assert_is!(
        Conflict,
        sql_query("UPDATE d.t SET n = 2").execute(&mut two)
    );
    two.batch_execute("ROLLBACK; BEGIN; UPDATE d.t SET n = 2")
        .unwrap();
    assert_is!(Conflict, sql_query("DELETE FROM d.t").execute(&mut one));

    let crowd: Vec<_> = (0..20).map(|_| MysqlConnection::establish(&url)).collect();
    assert_is!(Overload, crowd.into_iter().collect::<Result<Vec<_>, _>>());
    server.stop();
    // The first may be 2013, whose outcome is unknown.
    one.batch_execute("SELECT 1").unwrap_err();
    assert_is!(Outage, one.batch_execute("SELECT 1"));
    assert_is!(Outage, MysqlConnection::establish(&url));
}

#[test]
fn sqlite_and_the_pool() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db").display().to_string();
    let pool = Pool::builder()
        .max_size(1)
        .build(ConnectionManager::<SqliteConnection>::new(&path))
        .unwrap();
    let (mut one, mut two) = (
        pool.get().unwrap(),
        SqliteConnection::establish(&path).unwrap(),
    );
    one.batch_execute("CREATE TABLE t (id UNIQUE); INSERT INTO t VALUES (1); BEGIN IMMEDIATE")
        .unwrap();
    assert_is!(Conflict, sql_query("DELETE FROM t").execute(&mut two));
    assert_is!(
        Permanent,
        sql_query("INSERT INTO t VALUES (1)").execute(&mut one)
    );
    assert_is!(Overload, pool.get_timeout(Duration::from_millis(10)));
    assert_is!(
        Permanent,
        SqliteConnection::establish(&format!("{path}/no/such/folder"))
    );
}
