//! What a function with a class makes of an error.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use retry_runtime::events::{Event, Reason};
use retry_runtime::testing::Sandbox;
use retry_runtime::{Breaker, BreakerConfig, ErrorClass, Limiter, retry, stats};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Judged {
    /// Retried, as an answer.
    Conflict,
    /// Retried, as a failure.
    Outage,
    /// The same, and a limiter lowers its concurrency.
    Overload,
    Permanent,
}

pub fn judge<Class: ErrorClass>(error: anyhow::Error) -> Judged {
    #[retry(max = 0, on = Class, breaker = "db", limiter = "db")]
    fn fail<Class: ErrorClass>(error: &Arc<anyhow::Error>) -> anyhow::Result<()> {
        Err(InApplication(error.clone()).into())
    }
    println!("{error:?}");
    let (sandbox, error) = (Sandbox::enter(), Arc::new(error));
    Breaker::named("db").configure(BreakerConfig::new().failures(99));
    assert!((0..10).all(|_| fail::<Class>(&error).is_err()));
    match (
        sandbox.events().pop(),
        stats::snapshot().breakers[0].failures_in_a_row,
        Limiter::named("db").concurrency(),
    ) {
        (
            Some(Event::End {
                reason: Reason::Permanent,
                ..
            }),
            ..,
        ) => Judged::Permanent,
        (_, 0, ..20) => Judged::Conflict,
        (_, _, ..20) => Judged::Overload,
        _ => Judged::Outage,
    }
}

/// Lets one error be returned again and again.
#[derive(Debug)]
struct InApplication(Arc<anyhow::Error>);

impl fmt::Display for InApplication {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("in the application")
    }
}

impl Error for InApplication {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&**self.0)
    }
}

/// Asserts that the result is an error, of which the class `Retryable` in scope makes this.
macro_rules! assert_is {
    ($expected:ident, $result:expr) => {{
        let error = $result.map(drop).expect_err("it should fail");
        assert_eq!(
            $crate::judge::judge::<Retryable>(error.into()),
            $crate::judge::Judged::$expected
        );
    }};
}
pub(crate) use assert_is;
