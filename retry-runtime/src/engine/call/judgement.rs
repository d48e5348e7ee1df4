//! What a function's own filters and hooks make of an attempt's result.

use core::fmt;

use super::outcome::Outcome;
use crate::engine::error::report::Report;
use crate::engine::failure::{Failure, UNFILTERED};

/// Whether an attempt succeeded, and else whether its error `E` is worth a retry.
///
/// ```
/// use std::io::{Error, ErrorKind};
/// use retry_runtime::{call::Judgement, on::Transient};
///
/// let error = Error::from(ErrorKind::TimedOut);
/// let if_safe_to_repeat = Judgement::by_class::<Transient>(&error).when(error.kind() != ErrorKind::BrokenPipe);
/// ```
// It borrows nothing, so that a future which holds one stays `Send`.
pub struct Judgement<E> {
    /// `None` for a success.
    pub(crate) failure: Option<Failure>,
    report: Option<fn(&E) -> Report<'_>>,
}

impl<E> Judgement<E> {
    /// The attempt succeeded.
    pub const SUCCESS: Self = Self {
        failure: None,
        report: None,
    };
    pub(crate) const NOT_YET: Self = Self {
        failure: Some(Failure::NOT_YET),
        report: None,
    };

    /// For an error, or for a value that `retry_ok` has rejected.
    #[inline]
    pub(crate) fn failed(report: Option<fn(&E) -> Report<'_>>) -> Self {
        Self {
            failure: Some(UNFILTERED),
            report,
        }
    }

    /// As [`SUCCESS`](Self::SUCCESS), which would be copied in full.
    #[doc(hidden)]
    #[inline(always)]
    pub fn success() -> Self {
        Self {
            failure: None,
            report: None,
        }
    }

    /// For the filters, which amend it in place.
    #[doc(hidden)]
    #[inline]
    pub fn failure(&mut self) -> &mut Failure {
        self.failure.get_or_insert(UNFILTERED)
    }

    #[doc(hidden)]
    #[inline]
    pub fn is_not_yet(&self) -> bool {
        self.failure.is_some_and(|failure| failure.is_not_yet)
    }

    /// Narrows a failure's judgement by a `bool` or a [`Verdict`](crate::Verdict), as the option
    /// `when` does.
    #[must_use]
    pub fn when(mut self, verdict: impl Into<crate::engine::policy::Verdict>) -> Self {
        if let Some(failure) = &mut self.failure {
            failure.when(&(), |()| verdict.into());
        }
        self
    }

    pub(crate) fn report<'a, R: Outcome<Error = E>>(&self, result: &'a R) -> Option<Report<'a>>
    where
        E: 'a,
    {
        Some(self.report?(result.split().err()?))
    }
}

#[cfg(feature = "std")]
impl<E: core::error::Error + 'static> Judgement<E> {
    /// The attempt failed, and is judged as in a function without `on`.
    #[must_use]
    pub fn error() -> Self {
        Self::failed(Some(|error| Report::of(error)))
    }

    /// The attempt failed, and is judged as in a function with `on = Class`.
    pub fn by_class<Class: crate::engine::error::ErrorClass>(error: &E) -> Self {
        use crate::engine::error::{chain, class};
        let mut judgement = Self::error();
        judgement
            .failure()
            .on(&[&class::test::<Class>(chain::links(Some(error)), None)]);
        judgement
    }
}

impl<E> Clone for Judgement<E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E> Copy for Judgement<E> {}

impl<E> fmt::Debug for Judgement<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Judgement")
            .field("is_success", &self.failure.is_none())
            .finish()
    }
}
