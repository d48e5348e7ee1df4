//! sea-orm, on sqlx.

use std::time::Duration;

use sea_orm::{ConnectOptions, ConnectionTrait, Database, DbErr, TransactionTrait};

use crate::judge::assert_is;
use crate::servers::{Postgres, raise};

retry_runtime::error_class!(Retryable, drivers(sea_orm));

#[tokio::test]
async fn queries_transactions_and_the_pool() -> Result<(), DbErr> {
    let server = Postgres::start().unwrap();
    let mut options = ConnectOptions::new(server.url());
    options
        .max_connections(1)
        .acquire_timeout(Duration::from_secs(1));
    let db = Database::connect(options).await?;
    assert_is!(Conflict, db.execute_unprepared(raise("40001")).await);
    assert_is!(Permanent, db.execute_unprepared(raise("23505")).await);
    let in_closure =
        db.transaction::<_, _, DbErr>(|inside| Box::pin(inside.execute_unprepared(raise("40P01"))));
    assert_is!(Conflict, in_closure.await);

    let transaction = db.begin().await?;
    assert_is!(Overload, db.begin().await);
    server.control("stop").unwrap();
    assert_is!(Outage, transaction.execute_unprepared("SELECT 1").await);
    assert_is!(Outage, transaction.commit().await);
    assert_is!(Outage, Database::connect(server.socket_url()).await);
    db.clone().close().await?;
    assert_is!(Permanent, db.begin().await);
    Ok(())
}

mod re_exported {
    use super::*;

    retry_runtime::error_class!(Retryable, drivers(sqlx = sea_orm::sqlx));

    #[tokio::test]
    async fn its_sqlx() {
        let pool = sea_orm::sqlx::sqlite::SqlitePoolOptions::new().max_connections(1);
        let pool = pool
            .acquire_timeout(Duration::from_secs(1))
            .connect("sqlite::memory:")
            .await
            .unwrap();
        let _only = pool.acquire().await.unwrap();
        assert_is!(Overload, pool.acquire().await);
    }
}
