//! Real SQLite errors, through calls that every supported version of rusqlite has.

use std::time::Duration;

use retry_runtime::testing::Sandbox;
use retry_runtime::{ErrorClass, retry};
use rusqlite::{Connection, Error};

retry_runtime::error_class!(Retryable, drivers(rusqlite));

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Transparent(#[from] Error);

/// The extended code of the error, and whether it was retried.
fn outcome(db: &Connection, sql: &str) -> (i32, bool) {
    #[retry(max = 1, on = Retryable)]
    fn run(db: &Connection, sql: &str) -> Result<(), Error> {
        db.execute_batch(sql)
    }
    #[retry(max = 1, on = Retryable)]
    fn run_transparent(db: &Connection, sql: &str) -> Result<(), Transparent> {
        Ok(db.execute_batch(sql)?)
    }
    let sandbox = Sandbox::enter();
    let Err(Error::SqliteFailure(failure, _)) = run(db, sql) else {
        panic!("{sql} should fail")
    };
    let waits = sandbox.waits().len();
    // Old versions expose no source at all.
    if std::error::Error::source(&run_transparent(db, sql).unwrap_err()).is_some() {
        assert_eq!(sandbox.waits().len(), 2 * waits);
    }
    #[allow(
        clippy::useless_conversion,
        reason = "it is a `NonZero` from rusqlite 0.44 on"
    )]
    (failure.extended_code.into(), waits == 1)
}

#[test]
fn busy_is_retried_and_locked_or_a_violation_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let [db, other] = [(); 2].map(|()| Connection::open(folder.path().join("db")).unwrap());
    db.busy_timeout(Duration::ZERO).unwrap();
    db.execute_batch(
        "PRAGMA journal_mode = WAL; CREATE TABLE t (id UNIQUE); INSERT INTO t VALUES (1), (2)",
    )
    .unwrap();
    assert_eq!(outcome(&db, "INSERT INTO t VALUES (1)"), (2067, false));

    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(outcome(&db, "INSERT INTO t VALUES (3)"), (5, true));

    db.execute_batch("BEGIN; CREATE TEMP TABLE copy AS SELECT * FROM t")
        .unwrap();
    other
        .execute_batch("INSERT INTO t VALUES (4); COMMIT")
        .unwrap();
    assert_eq!(outcome(&db, "INSERT INTO t VALUES (3)"), (517, true));
    db.execute_batch("ROLLBACK").unwrap();

    let mut select = db.prepare("SELECT * FROM t").unwrap();
    let mut reading = select.query(&[] as &[&dyn rusqlite::ToSql]).unwrap();
    reading.next().unwrap();
    assert_eq!(outcome(&db, "DROP TABLE t"), (6, false));
}

#[test]
fn a_table_that_another_connection_to_a_shared_cache_holds_is_a_conflict() {
    let [db, other] =
        [(); 2].map(|()| Connection::open("file:shared?mode=memory&cache=shared").unwrap());
    other
        .execute_batch("CREATE TABLE t (id); BEGIN; INSERT INTO t VALUES (1)")
        .unwrap();
    assert_eq!(outcome(&db, "INSERT INTO t VALUES (2)"), (262, true));
    assert!(
        Retryable::classify(&db.execute_batch("INSERT INTO t VALUES (2)").unwrap_err())
            == Some(retry_runtime::Verdict::Conflict)
    );
    other.execute_batch("COMMIT").unwrap();
    db.execute_batch("INSERT INTO t VALUES (2)").unwrap();
}
