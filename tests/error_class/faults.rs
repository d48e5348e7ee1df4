//! An error that converts from a driver's alone takes the check's faults through the class.

use std::panic::catch_unwind;

use retry_runtime::testing::check_retries_blocking;
use retry_runtime::{error_class, retry};

fn finding(charge: fn(&mut i32) -> Option<i32>) -> String {
    let check = || check_retries_blocking(|| charge(&mut 100).ok_or("it failed"));
    catch_unwind(check).map_or_else(|panic| *panic.downcast().unwrap(), |()| String::new())
}

macro_rules! takes_faults {
    ($($driver:ident: $error:ty,)*) => {$(
        #[test]
        #[allow(clippy::result_large_err, reason = "the drivers' errors are as they are")]
        fn $driver() {
            #[derive(Debug, thiserror::Error)]
            enum Error {
                #[error("the driver failed")]
                Driver(#[from] $error),
            }
            error_class!(Retryable, drivers(r2d2, $driver));

            #[retry(on = Retryable)]
            fn charge(balance: &mut i32) -> Result<i32, Error> {
                *balance -= 7;
                let query = || Ok::<(), $error>(());
                query()?;
                query()?;
                Ok(*balance)
            }
            let finding = finding(|balance| charge(balance).ok());
            assert!(finding.contains("found: Ok(86)") && !finding.contains("HTTP"), "{finding}");
        }
    )*};
}
takes_faults! {
    diesel: diesel::result::Error,
    redis: redis::RedisError,
    rusqlite: rusqlite::Error,
    sqlx: sqlx::Error,
    tonic: tonic::Status,
    ureq: ureq::Error,
}

#[test]
fn a_function_that_retries_only_a_databases_conflicts_gets_no_lost_reply_by_an_http_status() {
    use retry_runtime::on::{ConnectionError, TimeoutError};
    error_class!(Retryable, drivers(sqlx));

    #[retry(on = Retryable, except = ConnectionError | TimeoutError)]
    fn charge(balance: &mut i32) -> anyhow::Result<i32> {
        *balance -= 7;
        Ok(*balance)
    }
    assert_eq!(finding(|balance| charge(balance).ok()), "");
}
