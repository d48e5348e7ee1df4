//! `#[derive(ErrorSource)]`.

use std::io::{self, ErrorKind};

use retry_runtime::ErrorSource;
use retry_runtime::on::Transient;
use support::*;

#[derive(Debug, thiserror::Error, ErrorSource)]
enum Store {
    #[error(transparent)]
    Io(io::Error),
    #[error("at {path}")]
    At { path: String, source: io::Error },
    #[error("at {0}")]
    Marked(u32, #[source] io::Error),
    #[error(transparent)]
    Other(anyhow::Error),
    #[error("no order {0}")]
    Missing(u32),
    #[error("stale")]
    Stale,
}

#[derive(Debug, thiserror::Error, ErrorSource)]
enum Service {
    #[error(transparent)]
    Store(Store),
    #[error("again")]
    Again(Box<Service>),
}

/// It is no `Error`.
#[derive(ErrorSource)]
#[error_source(crate = retry_runtime)]
struct Reply(Service);

fn reset() -> io::Error {
    ErrorKind::ConnectionReset.into()
}

#[both]
async fn every_wrapper_on_the_way_is_read_and_can_be_matched() {
    #[retry(max = 1, on = Transient | Store::Stale)]
    async fn fail(runs: &mut u32, error: fn() -> Store) -> Result<(), Reply> {
        *runs += 1;
        Err(Reply(Service::Again(Box::new(Service::Store(error())))))
    }
    let cases: [(fn() -> Store, u32); 7] = [
        (|| Store::Io(reset()), 2),
        (
            || Store::At {
                path: String::new(),
                source: reset(),
            },
            2,
        ),
        (|| Store::Marked(1, reset()), 2),
        (|| Store::Other(reset().into()), 2),
        (|| Store::Stale, 2),
        (|| Store::Io(ErrorKind::NotFound.into()), 1),
        (|| Store::Missing(7), 1),
    ];
    let _sandbox = Sandbox::enter();
    for (error, expected) in cases {
        let mut runs = 0;
        assert!(fail(&mut runs, error).await.is_err());
        assert_eq!(runs, expected, "{:?}", error());
    }
}

#[test]
fn it_takes_generics_and_lifetimes() {
    #[derive(ErrorSource)]
    enum Either<'a, E: std::error::Error, Other> {
        Failed(E),
        Borrowed(&'a io::Error),
        Other(Other),
    }
    let borrowed = reset();
    let all: [Either<'_, io::Error, u8>; 3] = [
        Either::Failed(reset()),
        Either::Borrowed(&borrowed),
        Either::Other(1),
    ];
    assert!(
        matches!(all[1], Either::Borrowed(error) if error.kind() == ErrorKind::ConnectionReset)
    );
    assert_eq!(
        all.each_ref().map(|error| error.error_source().is_some()),
        [true, false, false]
    );
}
