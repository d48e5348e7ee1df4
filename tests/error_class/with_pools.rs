//! deadpool, r2d2 and, by `on`, bb8.

use std::io;
use std::time::Duration;

use bb8::RunError;
use deadpool_postgres::{Manager, Pool, Runtime};
use tokio_postgres::NoTls;

use crate::judge::assert_is;
use crate::servers::{Postgres, raise};

retry_runtime::error_class!(
    Retryable,
    drivers(deadpool_postgres, r2d2),
    on = RunError::<io::Error>::TimedOut
);

struct Units;

impl r2d2::ManageConnection for Units {
    type Connection = ();
    type Error = io::Error;

    fn connect(&self) -> io::Result<()> {
        Ok(())
    }

    fn is_valid(&self, (): &mut ()) -> io::Result<()> {
        Ok(())
    }

    fn has_broken(&self, (): &mut ()) -> bool {
        false
    }
}

#[tokio::test]
async fn deadpool_with_the_driver_beneath_it() {
    let server = Postgres::start().unwrap();
    let pool = Pool::builder(Manager::new(server.socket_url().parse().unwrap(), NoTls)).max_size(1);
    let pool = pool
        .runtime(Runtime::Tokio1)
        .wait_timeout(Some(Duration::from_millis(10)))
        .build()
        .unwrap();
    let only = pool.get().await.unwrap();
    assert_is!(Overload, pool.get().await);
    assert_is!(Conflict, only.batch_execute(raise("40001")).await);
    server.control("stop").unwrap();
    assert_is!(Outage, only.batch_execute("SELECT 1").await);
    assert_is!(Outage, only.batch_execute("SELECT 1").await);
    drop(only);
    assert_is!(Outage, pool.get().await);
    pool.close();
    assert_is!(Permanent, pool.get().await);
}

#[test]
fn r2d2_and_bb8() {
    let pool = r2d2::Pool::builder().max_size(1).build(Units).unwrap();
    let _only = pool.get().unwrap();
    assert_is!(Overload, pool.get_timeout(Duration::from_millis(10)));
    assert_is!(Outage, Err::<(), _>(RunError::<io::Error>::TimedOut));
}

#[test]
fn a_built_in_class_in_except_covers_the_drivers_too() {
    use retry_runtime::on::{ConnectionError, TimeoutError};

    #[retry_runtime::retry(base = "0s", on = Retryable, except = TimeoutError)]
    fn get(pool: &r2d2::Pool<Units>, runs: &mut u32) -> Result<(), r2d2::Error> {
        *runs += 1;
        pool.get_timeout(Duration::ZERO).map(drop)
    }
    let (pool, mut runs) = (r2d2::Pool::builder().max_size(1).build(Units).unwrap(), 0);
    let _only = pool.get().unwrap();
    assert!(get(&pool, &mut runs).is_err() && runs == 1);
    {
        retry_runtime::error_class!(Retryable, drivers(r2d2), except = TimeoutError);
        assert_is!(Permanent, pool.get_timeout(Duration::ZERO));
    }
    {
        retry_runtime::error_class!(Retryable, on = self::Retryable, except = TimeoutError);
        assert_is!(Permanent, pool.get_timeout(Duration::ZERO));
    }
    retry_runtime::error_class!(Other, drivers(r2d2), except = ConnectionError);
    let timeout = pool.get_timeout(Duration::ZERO).map(drop).unwrap_err();
    assert_eq!(
        crate::judge::judge::<Other>(timeout.into()),
        crate::judge::Judged::Overload
    );
}
