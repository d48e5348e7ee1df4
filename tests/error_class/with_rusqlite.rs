//! rusqlite, with a lock that a second process holds.

use std::io::{Read, Write, stderr, stdin};
use std::process::{Command, Stdio};
use std::time::Duration;

use rusqlite::Connection;

use crate::judge::assert_is;

retry_runtime::error_class!(Retryable, drivers(rusqlite));

#[test]
fn a_database_that_another_process_has_locked() {
    if let Some(path) = std::env::var_os("HOLD_DATABASE") {
        let db = Connection::open(path).unwrap();
        db.execute_batch("BEGIN IMMEDIATE").unwrap();
        return stderr()
            .write_all(b".")
            .and_then(|()| stdin().read_to_end(&mut Vec::new()))
            .map(drop)
            .unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let db = Connection::open(folder.path().join("db")).unwrap();
    db.busy_timeout(Duration::ZERO).unwrap();
    db.execute_batch("CREATE TABLE t (id UNIQUE); INSERT INTO t VALUES (1)")
        .unwrap();

    let mut holder = Command::new(std::env::current_exe().unwrap());
    holder
        .arg("a_database_that_another_process")
        .env("HOLD_DATABASE", folder.path().join("db"));
    let mut holder = holder
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    holder
        .stderr
        .as_mut()
        .unwrap()
        .read_exact(&mut [0])
        .unwrap();
    assert_is!(Conflict, db.execute_batch("INSERT INTO t VALUES (1)"));
    holder.wait().unwrap();
    assert_is!(Permanent, db.execute_batch("INSERT INTO t VALUES (1)"));
}
