//! This test's crate is named `reqwest`, so its error looks just as that of another version of
//! reqwest does.

use retry_runtime::on::Transient;
use support::*;

mod error {
    #[derive(Debug, thiserror::Error)]
    #[error("timed out")]
    pub struct Error;
}

#[test]
fn an_error_from_another_version_of_a_driver_is_reported_once() {
    #[retry(on = Transient)]
    fn fail<E: std::error::Error + 'static>(error: fn() -> E) -> Result<(), E> {
        Err(error())
    }
    let log = Shared::default();
    let writer = log.clone();
    tracing_subscriber::fmt()
        .with_writer(move || writer.clone())
        .init();
    fail(|| ::reqwest::Proxy::all("://").unwrap_err()).unwrap_err();
    assert!(log.take().is_empty());
    assert!(fail(|| error::Error).is_err() && fail(|| error::Error).is_err());
    assert_eq!(
        String::from_utf8(log.take())
            .unwrap()
            .matches("version_mismatch")
            .count(),
        1
    );
}
