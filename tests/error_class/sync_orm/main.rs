//! `error_class!` with a sea-orm that has no trace of sqlx.

#[path = "../judge.rs"]
mod judge;

use sea_orm_sync::{ConnectionTrait, Database, DatabaseConnection, DbErr, TransactionTrait};

use crate::judge::assert_is;

retry_runtime::error_class!(Retryable, drivers(sea_orm = sea_orm_sync));

#[test]
fn a_busy_database_is_a_conflict_and_a_duplicate_is_permanent() -> Result<(), DbErr> {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite://{}?mode=rwc", folder.path().join("db").display());
    let (one, two) = (Database::connect(&url)?, Database::connect(&url)?);
    two.execute_unprepared("PRAGMA busy_timeout = 0")?;
    one.execute_unprepared(
        "CREATE TABLE t (id UNIQUE); INSERT INTO t VALUES (1); BEGIN IMMEDIATE",
    )?;
    assert_is!(Conflict, two.execute_unprepared("DELETE FROM t"));
    assert_is!(
        Permanent,
        one.execute_unprepared("INSERT INTO t VALUES (1)")
    );
    Ok(())
}

#[test]
fn a_transaction_that_sqlite_has_ended_is_no_success() -> Result<(), DbErr> {
    #[retry_runtime::retry(transaction(tx = db.begin()?), on = Retryable)]
    fn insert(db: &DatabaseConnection, id: u8) -> Result<(), DbErr> {
        _ = tx.execute_unprepared(&format!("INSERT OR ROLLBACK INTO t VALUES ({id})"));
        Ok(())
    }
    let db = Database::connect("sqlite::memory:")?;
    db.execute_unprepared("CREATE TABLE t (id UNIQUE)")?;
    insert(&db, 1)?;
    assert!(
        insert(&db, 1)
            .unwrap_err()
            .to_string()
            .contains("transaction_ended_before_commit")
    );
    insert(&db, 2)
}
