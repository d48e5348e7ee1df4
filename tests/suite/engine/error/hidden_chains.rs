//! Errors whose chain does not show in `source()`: `ErrorSource`, `AsRef`, generics and
//! `on::verdict`.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use retry_runtime::events::Event;
use retry_runtime::http::HttpError;
use retry_runtime::on::{self, ConflictError, Transient};
use retry_runtime::{Breaker, BreakerConfig, BreakerState, ErrorSource, Verdict};
use support::*;

#[derive(Debug, thiserror::Error)]
enum StoreError {
    #[error(transparent)]
    Io(io::Error),
    #[error(transparent)]
    Status(HttpError),
    #[error("shown")]
    Shown(#[source] io::Error),
    #[error("busy")]
    Busy,
}

impl ErrorSource for StoreError {
    fn error_source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Io(error) => Some(error),
            Self::Status(error) => Some(error),
            _ => None,
        }
    }
}

/// It implements nothing else.
struct AppError(anyhow::Error);

impl ErrorSource for AppError {
    fn error_source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.0.as_ref())
    }
}

fn io(kind: ErrorKind) -> io::Error {
    kind.into()
}

fn throttled() -> HttpError {
    HttpError::new(429).retry_after("5")
}

/// The wait before the one retry, if there is one.
macro_rules! wait {
    ($error:expr => $type:ty $(, $($options:tt)*)?) => {{
        #[retry(max = 1, base = "1s", jitter = "none", $($($options)*)?)]
        fn fail() -> Result<(), $type> {
            Err($error)
        }
        let sandbox = Sandbox::enter();
        assert!(fail().is_err());
        sandbox.waits().pop().map(|wait| wait.as_secs())
    }};
}

#[test]
fn classes_kinds_types_and_hints_read_the_named_chain_and_own_variants_still_match() {
    use StoreError::{Busy, Io, Shown, Status};
    assert_eq!(
        wait!(Io(io(ErrorKind::TimedOut)) => StoreError, on = Transient),
        Some(1)
    );
    assert_eq!(
        wait!(Io(io(ErrorKind::NotFound)) => StoreError, on = Transient),
        None
    );
    assert_eq!(
        wait!(Io(io(ErrorKind::NotFound)) => StoreError, on = ErrorKind::NotFound),
        Some(1)
    );
    assert_eq!(
        wait!(Io(io(ErrorKind::NotFound)) => StoreError, on = StoreError::Io),
        Some(1)
    );
    assert_eq!(
        wait!(Io(io(ErrorKind::NotFound)) => StoreError, except = io::Error),
        None
    );
    assert_eq!(
        wait!(Shown(io(ErrorKind::TimedOut)) => StoreError, on = Transient),
        Some(1)
    );
    assert_eq!(
        wait!(Busy => StoreError, on = Transient | StoreError::Busy),
        Some(1)
    );
    assert_eq!(wait!(Status(throttled()) => StoreError), Some(5));
    assert_eq!(wait!(Status(HttpError::new(404)) => StoreError), None);
    assert_eq!(
        wait!(Box::new(Status(throttled())) => Box<StoreError>, on = Transient),
        Some(5)
    );
    assert_eq!(
        wait!(Arc::new(Status(throttled())) => Arc<StoreError>, on = Transient),
        Some(5)
    );

    assert_eq!(
        wait!(AppError(anyhow::Error::from(throttled()).context("load")) => AppError, on = Transient),
        Some(5)
    );
    assert_eq!(
        wait!(AppError(HttpError::new(404).into()) => AppError),
        None
    );
    assert_eq!(
        wait!(AppError(io(ErrorKind::NotFound).into()) => AppError, on = AppError),
        Some(1)
    );
}

#[both]
async fn the_guards_and_the_events_read_it_too() {
    #[retry(max = 0, breaker = "db", open_error = |open| AppError(open.into()))]
    async fn fail(error: fn() -> anyhow::Error) -> Result<(), AppError> {
        Err(AppError(error()))
    }
    let (sandbox, breaker) = (Sandbox::enter(), Breaker::named("db"));
    breaker.configure(BreakerConfig::new().failures(1));
    assert!(
        fail(|| io(ErrorKind::Deadlock).into()).await.is_err()
            && breaker.state() == BreakerState::Closed
    );
    assert!(
        fail(|| HttpError::new(503).into()).await.is_err() && breaker.state() == BreakerState::Open
    );
    let Some(Event::End {
        error: Some(error), ..
    }) = sandbox.events().pop()
    else {
        panic!("the call has ended")
    };
    assert_eq!(
        (error.status, error.text),
        (Some(503), std::any::type_name::<AppError>().to_owned())
    );
}

#[test]
fn an_error_that_borrows_can_name_its_source() {
    #[derive(Debug, thiserror::Error)]
    #[error("could not parse {0}")]
    struct Parse<'a>(&'a str, io::Error);
    impl ErrorSource for Parse<'_> {
        fn error_source(&self) -> Option<&(dyn Error + 'static)> {
            Some(&self.1)
        }
    }
    #[retry(on = Transient)]
    fn parse(text: &str) -> Result<(), Parse<'_>> {
        Err(Parse(text, io(ErrorKind::Interrupted)))
    }
    let (sandbox, text) = (Sandbox::enter(), String::from("local"));
    assert_eq!(
        (parse(&text).unwrap_err().0, sandbox.waits().len()),
        ("local", 3)
    );
}

#[test]
fn a_type_that_only_lends_an_error_needs_nothing() {
    #[derive(Debug, thiserror::Error)]
    #[error("could not load")]
    struct Load(#[source] HttpError);
    impl miette::Diagnostic for Load {}

    assert_eq!(
        wait!(Load(throttled()).into() => miette::Report, on = Transient),
        Some(5)
    );
    assert_eq!(
        wait!(Load(throttled()).into() => miette::Report, on = Load),
        Some(5)
    );
    assert_eq!(
        wait!(miette::Report::from(Load(HttpError::new(404))).wrap_err("start") => miette::Report),
        None
    );

    struct Shared(Box<dyn Error + Send + Sync>);
    impl AsRef<dyn Error + Send + Sync> for Shared {
        fn as_ref(&self) -> &(dyn Error + Send + Sync + 'static) {
            &*self.0
        }
    }
    assert_eq!(
        wait!(Shared(throttled().into()) => Shared, on = Transient),
        Some(5)
    );
}

#[test]
fn nor_does_a_generic_error_with_a_static_bound() {
    trait Source {
        type Error;
        fn error(&self) -> Self::Error;
    }
    impl<E, F: Fn() -> E> Source for F {
        type Error = E;
        fn error(&self) -> E {
            self()
        }
    }
    #[retry(max = 1, jitter = "none")]
    fn inline<E: Error + 'static>(error: impl Fn() -> E) -> Result<(), E> {
        Err(error())
    }
    #[retry(max = 1, jitter = "none")]
    fn associated<S: Source>(source: S) -> Result<(), S::Error>
    where
        S::Error: Error + Send + 'static,
    {
        Err(source.error())
    }
    #[retry(max = 1, jitter = "none")]
    fn without_chain<E: std::fmt::Debug + 'static>(error: impl Fn() -> E) -> Result<(), E> {
        Err(error())
    }
    struct Client<E>(fn() -> E);
    impl<E: Error + 'static> Client<E> {
        #[retry(max = 1, jitter = "none", on = Transient)]
        fn call(&self) -> Result<(), E> {
            Err(self.0())
        }
    }
    let sandbox = Sandbox::enter();
    for error in [throttled, || HttpError::new(404)] {
        assert!(
            inline(error).is_err() && associated(error).is_err() && Client(error).call().is_err()
        );
    }
    without_chain(throttled).unwrap_err();
    assert_eq!(
        sandbox.waits(),
        [secs(5), secs(5), secs(5), Duration::from_millis(100)]
    );
}

#[test]
fn verdict_walks_the_whole_chain() {
    let wrapped =
        |error: io::Error| anyhow::Error::from(io::Error::other(error)).context("load user");
    assert_eq!(
        on::verdict::<Transient>(wrapped(io(ErrorKind::ConnectionRefused)).as_ref()),
        Verdict::Retry
    );
    assert_eq!(
        on::verdict::<ConflictError>(wrapped(io(ErrorKind::Deadlock)).as_ref()),
        Verdict::Conflict
    );
    assert_eq!(
        on::verdict::<Transient>(wrapped(io::Error::other(throttled())).as_ref()),
        Verdict::RetryAfter(secs(5))
    );
    assert_eq!(
        on::verdict::<Transient>(wrapped(io(ErrorKind::NotFound)).as_ref()),
        Verdict::Stop
    );
}
