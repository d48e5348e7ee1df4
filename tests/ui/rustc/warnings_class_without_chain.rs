#![deny(deprecated)]

use retry_runtime::on::{TimeoutError, Transient};
use retry_runtime::retry;

pub struct AppError(pub Box<dyn std::error::Error>);

#[retry(on = Transient, timeout = "1s", timeout_error = |error| AppError(error.into()))]
pub async fn sees_only_timeouts() -> Result<(), AppError> {
    Ok(())
}

#[retry(on = TimeoutError, timeout = "1s", timeout_error = |error| AppError(error.into()))]
pub async fn says_so() -> Result<(), AppError> {
    Ok(())
}

#[retry(on = Transient, timeout = "1s")]
pub async fn has_nothing_else() -> Option<()> {
    Some(())
}

fn main() {}
