//! `on`, `except` and `when`.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use anyhow::Context;
use retry_runtime::http::HttpError;
use retry_runtime::on::{ConnectionError, Transient};
use retry_runtime::{ErrorClass, Verdict};
use support::*;

#[derive(Debug, thiserror::Error)]
enum DbError {
    #[error("busy")]
    Busy,
    #[error("locked")]
    Locked { table: &'static str },
    #[error("code")]
    Code(u16),
    #[error("io")]
    Io(#[from] io::Error),
    #[error("http")]
    Http(#[from] HttpError),
    #[error(transparent)]
    Hidden(io::Error),
    #[error("context")]
    Context(#[source] Box<DbError>),
}

fn io(kind: ErrorKind) -> io::Error {
    kind.into()
}

fn refused() -> DbError {
    io(ErrorKind::ConnectionRefused).into()
}

/// Checks which errors a function with these options retries, sync and async.
macro_rules! check {
    ([$($options:tt)*] $error:ty, retried: [$($yes:expr),*], permanent: [$($no:expr),*]) => {{
        #[retry(max = 1, $($options)*)]
        fn blocking(make: fn() -> $error) -> Result<(), $error> {
            Err(make())
        }
        #[retry(max = 1, $($options)*)]
        async fn asynchronous(make: fn() -> $error) -> Result<(), $error> {
            Err(make())
        }
        let cases: &[(fn() -> $error, usize, &str)] = &[$((|| $yes, 2, stringify!($yes)),)* $((|| $no, 0, stringify!($no)),)*];
        for (make, waits, text) in cases {
            let sandbox = Sandbox::enter();
            assert!(blocking(*make).is_err() && futures::executor::block_on(asynchronous(*make)).is_err());
            assert_eq!(sandbox.waits().len(), *waits, "{text}");
        }
    }};
}

#[test]
fn variants_of_every_shape() {
    check!([on = DbError::Busy | DbError::Locked | DbError::Code] DbError,
        retried: [DbError::Busy, DbError::Locked { table: "t" }, DbError::Code(1), DbError::Context(Box::new(DbError::Busy))],
        permanent: [refused()]);
}

#[test]
fn patterns_and_guards() {
    const DEADLOCK: u16 = 1213;
    check!([on = DbError::Code(code) if *code >= 500] DbError, retried: [DbError::Code(500)], permanent: [DbError::Code(499)]);
    check!([on = DbError::Code(DEADLOCK | 1..=5) | DbError::Locked { table: "hot" }] DbError,
        retried: [DbError::Code(1213), DbError::Code(3), DbError::Locked { table: "hot" }],
        permanent: [DbError::Code(6), DbError::Locked { table: "cold" }]);
    check!([on = (Ok(n) | Err(n)) if *n > 1] Result<u8, u8>, retried: [Ok(2), Err(2)], permanent: [Err(1)]);
    check!([on = 500..=599 | 429] u16, retried: [503, 429], permanent: [404]);
}

#[test]
fn types_and_variants_anywhere_in_the_chain() {
    check!([on = io::Error] DbError, retried: [refused()], permanent: [DbError::Busy]);
    check!([on = DbError] DbError, retried: [DbError::Busy], permanent: []);
    check!([on = DbError::Busy] Box<dyn Error>, retried: [DbError::Busy.into()], permanent: [refused().into(), "text".into()]);
    check!([on = DbError::Busy] Box<DbError>, retried: [DbError::Busy.into()], permanent: [refused().into()]);
    check!([on = DbError::Busy] Arc<dyn Error + Send + Sync>, retried: [Arc::new(DbError::Busy)], permanent: [Arc::new(refused())]);
    check!([on = DbError::Busy] io::Error, retried: [io::Error::other(io::Error::other(DbError::Busy))], permanent: [io(ErrorKind::Other)]);
    check!([on = DbError::Busy] eyre::Report, retried: [eyre::Report::new(DbError::Busy).wrap_err("saving")], permanent: [eyre::eyre!("text")]);
    check!([on = DbError::Code(7)] anyhow::Error,
        retried: [DbError::Code(7).into(), Err::<(), _>(DbError::Code(7)).context("a").context("b").unwrap_err()],
        permanent: [DbError::Code(8).into(), anyhow::anyhow!("text")]);
}

#[test]
fn io_kinds() {
    check!([on = ErrorKind::TimedOut] io::Error,
        retried: [io(ErrorKind::TimedOut), io::Error::other(io(ErrorKind::TimedOut))], permanent: [io(ErrorKind::NotFound)]);
    check!([on = io::ErrorKind::ConnectionRefused] DbError, retried: [refused()], permanent: [io(ErrorKind::NotFound).into()]);
    check!([on = ErrorKind::TimedOut] Arc<io::Error>, retried: [io(ErrorKind::TimedOut).into()], permanent: []);
    check!([on = ErrorKind::TimedOut] ErrorKind, retried: [ErrorKind::TimedOut], permanent: [ErrorKind::Other]);
}

#[test]
fn a_transparent_field_is_only_seen_by_its_variant() {
    check!([on = ConnectionError] DbError, retried: [refused()], permanent: [DbError::Hidden(io(ErrorKind::BrokenPipe))]);
    check!([on = DbError::Hidden] DbError, retried: [DbError::Hidden(io(ErrorKind::BrokenPipe))], permanent: []);
}

#[test]
fn the_outermost_answer_of_a_class_decides_its_alternative() {
    struct Own;
    impl ErrorClass for Own {
        fn classify(error: &(dyn Error + 'static)) -> Option<Verdict> {
            match error.downcast_ref() {
                Some(DbError::Context(_)) => Some(Verdict::Stop),
                _ => Transient::classify(error),
            }
        }
    }
    check!([on = Own] DbError, retried: [refused()], permanent: [DbError::Context(refused().into()), DbError::Busy]);
    check!([on = Own | ConnectionError] DbError, retried: [DbError::Context(refused().into())], permanent: []);
    check!([except = Own] DbError, retried: [DbError::Context(refused().into())], permanent: [refused()]);
}

#[test]
fn on_except_and_when_must_all_agree() {
    fn is_even(error: &DbError) -> bool {
        matches!(error, DbError::Code(code) if code % 2 == 0)
    }
    fn by_text(error: &dyn Error) -> Verdict {
        if error.to_string() == "busy" {
            Verdict::Retry
        } else {
            Verdict::Stop
        }
    }
    check!([on = DbError::Code(0..10), except = DbError::Code(4), when = is_even] DbError,
        retried: [DbError::Code(2)], permanent: [DbError::Code(4), DbError::Code(3), DbError::Code(12)]);
    check!([when = by_text] DbError, retried: [DbError::Busy], permanent: [refused()]);
    check!([on = DbError::Busy, when = |_| -> bool { panic!("asked about an error that `on` ruled out") }] DbError,
        retried: [], permanent: [refused()]);
}

#[test]
fn a_status_that_is_not_transient_is_permanent_unless_asked_for() {
    check!([] HttpError, retried: [HttpError::new(503)], permanent: [HttpError::new(404)]);
    check!([] DbError, retried: [HttpError::new(429).into(), DbError::Busy], permanent: [HttpError::new(404).into()]);
    check!([] Box<dyn Error + Send + Sync>, retried: [], permanent: [HttpError::new(404).into()]);
    check!([] Box<HttpError>, retried: [], permanent: [HttpError::new(404).into()]);
    check!([] anyhow::Error, retried: [], permanent: [HttpError::new(404).into()]);
    check!([] io::Error, retried: [], permanent: [HttpError::new(501).into()]);
    check!([except = DbError::Busy] DbError, retried: [], permanent: [HttpError::new(404).into()]);
    check!([on = DbError::Http] DbError, retried: [HttpError::new(404).into()], permanent: []);
    check!([when = |error| error.status() == 404] HttpError, retried: [HttpError::new(404)], permanent: []);
}

#[also_as_block]
#[both]
async fn enums_that_borrow_have_parameters_or_implement_nothing() {
    #[derive(Debug, thiserror::Error)]
    enum Borrowing<'a> {
        #[error("incomplete")]
        Incomplete(&'a str),
    }
    enum Plain<T> {
        Busy(T),
        Gone,
    }
    #[retry(max = 1, on = Borrowing::Incomplete(rest) if *rest == input)]
    async fn parse(input: &str) -> Result<(), Borrowing<'_>> {
        Err(Borrowing::Incomplete(input))
    }
    #[retry(max = 1, on = Plain::Busy)]
    async fn generic<T: Copy>(busy: Option<T>) -> Result<(), Plain<T>> {
        Err(busy.map_or(Plain::Gone, Plain::Busy))
    }
    let (sandbox, input) = (Sandbox::enter(), String::from("{"));
    assert!(
        parse(&input).await.is_err()
            && generic(Some(&input)).await.is_err()
            && generic::<u8>(None).await.is_err()
    );
    assert_eq!(sandbox.waits().len(), 2);
}

#[test]
fn a_chain_is_followed_for_64_links_so_one_that_loops_ends() {
    #[derive(Debug, thiserror::Error)]
    #[error("link")]
    struct Link(#[source] Box<dyn Error>);
    fn buried(depth: usize) -> Box<dyn Error> {
        (0..depth).fold(io(ErrorKind::BrokenPipe).into(), |inner, _| {
            Link(inner).into()
        })
    }
    #[derive(Debug)]
    struct Ouroboros;
    impl std::fmt::Display for Ouroboros {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("again")
        }
    }
    impl Error for Ouroboros {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(self)
        }
    }
    check!([on = Transient] Box<dyn Error>, retried: [buried(63)], permanent: [buried(64), Ouroboros.into()]);
    check!([] Ouroboros, retried: [Ouroboros], permanent: []);
}
