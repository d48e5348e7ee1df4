//! What a function with a class makes of an error.

use retry_runtime::events::{Event, Reason};
use retry_runtime::testing::Sandbox;
use retry_runtime::{ErrorClass, retry, stats};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Judged {
    /// Retried, as an answer.
    Conflict,
    /// Retried, as a failure.
    Outage,
    Permanent,
}

pub fn judge<Class: ErrorClass>(error: anyhow::Error) -> Judged {
    #[retry(max = 0, on = Class, breaker = "db")]
    fn fail<Class: ErrorClass>(error: &mut Option<anyhow::Error>) -> anyhow::Result<()> {
        Err(error.take().unwrap())
    }
    println!("{error:?}");
    let sandbox = Sandbox::enter();
    fail::<Class>(&mut Some(error.context("in the application"))).unwrap_err();
    match (sandbox.events().pop(), stats::snapshot().breakers[0].failures_in_a_row) {
        (Some(Event::End { reason: Reason::Permanent, .. }), _) => Judged::Permanent,
        (_, 0) => Judged::Conflict,
        _ => Judged::Outage,
    }
}

/// Asserts that the result is an error, of which the class `Retryable` in scope makes this.
macro_rules! assert_is {
    ($expected:ident, $result:expr) => {{
        let error = $result.map(drop).expect_err("it should fail");
        assert_eq!($crate::judge::judge::<Retryable>(error.into()), $crate::judge::Judged::$expected);
    }};
}
pub(crate) use assert_is;
