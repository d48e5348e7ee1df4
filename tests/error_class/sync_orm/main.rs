//! `error_class!` with a sea-orm that has no trace of sqlx.

#[path = "../judge.rs"]
mod judge;

use sea_orm_sync::{ConnectionTrait, Database, DbErr};

use crate::judge::assert_is;

retry_runtime::error_class!(Retryable, drivers(sea_orm = sea_orm_sync));

#[test]
fn a_busy_database_is_a_conflict_and_a_duplicate_is_permanent() -> Result<(), DbErr> {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite://{}?mode=rwc", folder.path().join("db").display());
    let (one, two) = (Database::connect(&url)?, Database::connect(&url)?);
    two.execute_unprepared("PRAGMA busy_timeout = 0")?;
    one.execute_unprepared("CREATE TABLE t (id UNIQUE); INSERT INTO t VALUES (1); BEGIN IMMEDIATE")?;
    assert_is!(Conflict, two.execute_unprepared("DELETE FROM t"));
    assert_is!(Permanent, one.execute_unprepared("INSERT INTO t VALUES (1)"));
    Ok(())
}
