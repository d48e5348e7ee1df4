//! What a function's own filters and hooks make of an attempt's result.

use core::fmt;

use super::outcome::Outcome;
use crate::error::filter::{Filter, UNFILTERED};
use crate::error::report::Report;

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
    pub(super) finding: Finding,
    read: Option<fn(&E) -> Report<'_>>,
}

#[derive(Clone, Copy)]
pub(super) enum Finding {
    Success,
    /// A value that `until` rejected, which is an answer from the service.
    NotYet,
    /// An error, or a value that `retry_ok` rejected.
    Failed(Filter),
}

impl<E> Judgement<E> {
    /// The attempt succeeded.
    pub const SUCCESS: Self = Self { finding: Finding::Success, read: None };
    pub(crate) const NOT_YET: Self = Self { finding: Finding::NotYet, read: None };

    #[inline]
    pub(crate) fn failure(read: Option<fn(&E) -> Report<'_>>) -> Self {
        Self { finding: Finding::Failed(UNFILTERED), read }
    }

    #[doc(hidden)]
    #[inline]
    pub fn with(self, filter: Filter) -> Self {
        Self { finding: Finding::Failed(filter), ..self }
    }

    #[doc(hidden)]
    #[inline]
    pub fn is_not_yet(self) -> bool {
        matches!(self.finding, Finding::NotYet)
    }

    pub(super) fn filtered(self, filter: impl FnOnce(Filter) -> Filter) -> Self {
        let Finding::Failed(so_far) = self.finding else { return self };
        Self { finding: Finding::Failed(filter(so_far)), ..self }
    }

    /// Narrows a failure's judgement by a `bool` or a [`Verdict`](crate::Verdict), as the option `when` does.
    #[must_use]
    pub fn when(self, verdict: impl Into<crate::policy::Verdict>) -> Self {
        self.filtered(|filter| filter.when(&(), |()| verdict.into()))
    }

    pub(super) fn report<'a, R: Outcome<Error = E>>(self, result: &'a R) -> Option<Report<'a>>
    where
        E: 'a,
    {
        Some(self.read?(result.split().err()?))
    }
}

#[cfg(feature = "std")]
impl<E: core::error::Error + 'static> Judgement<E> {
    /// The attempt failed, and is judged as in a function without `on`.
    #[must_use]
    pub fn error() -> Self {
        Self::failure(Some(|error| Report::of(error)))
    }

    /// The attempt failed, and is judged as in a function with `on = Class`.
    pub fn by_class<Class: crate::error::ErrorClass>(error: &E) -> Self {
        let links = || crate::error::chain::links(Some(error));
        Self::error().filtered(|filter| filter.on(&[crate::error::class::test::<Class, _>(links, None)]))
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
        f.debug_struct("Judgement").field("is_success", &matches!(self.finding, Finding::Success)).finish()
    }
}
