//! The manual's pools, through the promotion of a real standby.

use std::sync::Arc;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::SeqCst;

use deadpool_postgres::{Manager, ManagerConfig, RecyclingMethod};
use retry_runtime::{error_class, retry};
use sqlx::postgres::PgPoolOptions;
use sqlx::{Executor, PgPool};
use tokio::net::{TcpListener, TcpStream};
use tokio_postgres::NoTls;

use crate::servers::Postgres;

error_class!(Retryable, drivers(sqlx, deadpool_postgres));

const FAIL_ON_STANDBY: &str =
    "DO $$ BEGIN IF pg_is_in_recovery() THEN RAISE 'standby'; END IF; END $$";
const WRITE: &str = "INSERT INTO charges VALUES (1)";

/// Like a name in DNS, it decides where new connections go, and leaves the old ones.
async fn endpoint(port: Arc<AtomicU16>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!(
        "postgres://postgres@{}/postgres",
        listener.local_addr().unwrap()
    );
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut server = TcpStream::connect(("127.0.0.1", port.load(SeqCst)))
                .await
                .unwrap();
            client
                .set_nodelay(true)
                .and(server.set_nodelay(true))
                .unwrap();
            tokio::spawn(
                async move { tokio::io::copy_bidirectional(&mut client, &mut server).await },
            );
        }
    });
    url
}

#[retry(transaction(tx = pool.begin().await?), on = Retryable, max = 3)]
async fn by_sqlx(pool: &PgPool) -> sqlx::Result<()> {
    tx.execute(WRITE).await.map(drop)
}

#[retry(transaction(db = pool.get().await?, tx = db.transaction().await?), on = Retryable, max = 3)]
async fn by_deadpool(pool: &deadpool_postgres::Pool) -> anyhow::Result<()> {
    Ok(tx.batch_execute(WRITE).await?)
}

#[tokio::test]
async fn pools_drop_their_connections_to_the_former_primary() -> anyhow::Result<()> {
    let former = Postgres::start()?;
    let port = Arc::new(AtomicU16::new(former.port));
    let url = endpoint(port.clone()).await;
    PgPool::connect(&url)
        .await?
        .execute("CREATE TABLE charges (id int)")
        .await?;
    let standby = former.standby()?;
    former.demote()?;
    standby.control("promote")?;

    let checked = PgPoolOptions::new().before_acquire(|db, _| {
        Box::pin(async move { Ok(db.execute(FAIL_ON_STANDBY).await.is_ok()) })
    });
    let sqlx_pool = checked.connect(&url).await?;
    let deadpool = |recycling_method| {
        let manager = Manager::from_config(
            url.parse().unwrap(),
            NoTls,
            ManagerConfig { recycling_method },
        );
        deadpool_postgres::Pool::builder(manager).build().unwrap()
    };
    let (plain, deadpool) = (
        deadpool(RecyclingMethod::Fast),
        deadpool(RecyclingMethod::Custom(FAIL_ON_STANDBY.into())),
    );
    assert!(
        by_sqlx(&sqlx_pool).await.is_err()
            && by_deadpool(&deadpool).await.is_err()
            && by_deadpool(&plain).await.is_err()
    );

    port.store(standby.port, SeqCst);
    for _ in 0..50 {
        by_sqlx(&sqlx_pool).await?;
        by_deadpool(&deadpool).await?;
    }
    assert!(
        by_deadpool(&plain).await.is_err(),
        "a plain pool should still hold its old connection"
    );
    assert_eq!(
        sqlx::query_scalar::<_, i64>("SELECT count(*) FROM charges")
            .fetch_one(&sqlx_pool)
            .await?,
        100
    );
    Ok(())
}
