//! tower's timeout and load shedding.

use std::future::pending;
use std::time::Duration;

use tower::{BoxError, Service, ServiceBuilder, ServiceExt, service_fn};

use crate::judge::assert_is;

retry_runtime::error_class!(Retryable, drivers(tower));

fn wrapped(result: Result<(), BoxError>) -> anyhow::Result<()> {
    Ok(result.map_err(std::io::Error::other)?)
}

#[tokio::test]
async fn a_service_that_is_slow_or_full() {
    let layers = ServiceBuilder::new()
        .load_shed()
        .concurrency_limit(1)
        .timeout(Duration::from_millis(10));
    let mut service = layers.service(service_fn(|()| pending::<Result<(), BoxError>>()));
    let first = service.ready().await.unwrap().call(());
    assert_is!(
        Overload,
        wrapped(service.ready().await.unwrap().call(()).await)
    );
    assert_is!(Overload, wrapped(first.await));
    assert_is!(Permanent, wrapped(Err("a mistake".into())));
}
