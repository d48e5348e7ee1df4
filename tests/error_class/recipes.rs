//! The recipes of the manual's page on databases, as they stand there, on PostgreSQL.

use sqlx::{Executor, PgPool};
use tokio::task::JoinSet;

use crate::servers::Postgres;

include!(concat!(env!("OUT_DIR"), "/recipes.rs"));

async fn database(tables: &'static str) -> (Postgres, PgPool) {
    let server = Postgres::start().unwrap();
    let pool = PgPool::connect(&server.url()).await.unwrap();
    pool.execute(tables).await.unwrap();
    (server, pool)
}

#[tokio::test]
async fn a_duplicate_is_ignored_and_the_rest_is_stored() {
    let (_server, pool) = database(
        "CREATE TABLE posts (text text); CREATE TABLE tags (name text UNIQUE CHECK (name <> ''))",
    )
    .await;
    ignoring_an_error::publish(&pool, "one", "rust")
        .await
        .unwrap();
    ignoring_an_error::publish(&pool, "two", "rust")
        .await
        .unwrap();
    ignoring_an_error::publish(&pool, "three", "")
        .await
        .unwrap_err();
    let counts = sqlx::query_as("SELECT (SELECT count(*) FROM posts), (SELECT count(*) FROM tags)")
        .fetch_one(&pool);
    assert_eq!(counts.await.ok(), Some((2_i64, 1_i64)));
}

#[tokio::test]
async fn rivals_get_one_row_for_each_name() {
    let (_server, pool) = database("CREATE TABLE users (id bigserial, email text UNIQUE)").await;
    let work = |pool: PgPool| async move {
        let mut ids = Vec::new();
        for user in 0..40 {
            ids.push(
                get_or_create::user_id(&pool, &user.to_string())
                    .await
                    .unwrap(),
            );
        }
        ids
    };
    let ids = JoinSet::from_iter((0..4).map(|_| work(pool.clone())))
        .join_all()
        .await;
    assert!(ids.iter().all(|each| *each == ids[0]));
}

#[tokio::test]
async fn a_read_only_transaction_is_retried_after_its_session_ends() {
    let (_server, pool) = database(
        "CREATE TABLE accounts AS SELECT 5::bigint AS balance; CREATE TABLE holds AS SELECT \
         2::bigint AS amount",
    )
    .await;
    let mut rival = pool.begin().await.unwrap();
    rival.execute("LOCK holds").await.unwrap();
    let end_its_session = async {
        let waiting = "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted";
        while rival.fetch_optional(waiting).await.unwrap().is_none() {}
        rival.rollback().await.unwrap();
    };
    let (available, ()) = tokio::join!(a_read_only_transaction::available(&pool), end_its_session);
    assert_eq!(available.unwrap(), 3);
}
