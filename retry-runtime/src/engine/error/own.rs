//! The errors that the library itself makes, for conversion into a function's own error type.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::last_failure::LastFailure;
use crate::engine::error::NotReady;
use crate::engine::error::chain::{Link, downcast, links};
use crate::engine::error::http::HttpError;
use crate::engine::error::text::escaped;

impl LastFailure {
    /// That which one of our errors in the chain names. `None` if the chain holds none of ours.
    pub(crate) fn in_chain(head: Option<Link<'_>>) -> Option<Self> {
        links(head).find_map(Self::in_link).cloned()
    }

    pub(crate) fn in_link(link: Link<'_>) -> Option<&Self> {
        let of_timeout = downcast::<TimedOut>(link).map(|error| &error.last_failure);
        of_timeout
            .or_else(|| Some(&downcast::<CircuitOpen>(link)?.last_failure))
            .or_else(|| Some(&downcast::<LimitExceeded>(link)?.last_failure))
            .or_else(|| Some(&downcast::<NotReady>(link)?.last_failure))
    }
}

/// A breaker refused the attempt. It becomes the function's error by `From`, or by `open_error`.
///
/// ```
/// use retry_runtime::{Breaker, CircuitOpen, retry};
///
/// #[retry(breaker = "db")]
/// fn query() -> Result<(), Box<dyn std::error::Error>> {
///     Ok(())
/// }
///
/// Breaker::named("db").force_open();
/// assert!(query().unwrap_err().is::<CircuitOpen>());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CircuitOpen {
    name: Arc<str>,
    retry_in: Duration,
    pub(crate) last_failure: LastFailure,
}

impl CircuitOpen {
    pub(crate) fn new(name: Arc<str>, retry_in: Duration) -> Self {
        Self {
            name,
            retry_in,
            last_failure: LastFailure::default(),
        }
    }

    /// The breaker's name.
    ///
    /// ```
    /// # use retry_runtime::{Breaker, retry};
    /// #[retry(breaker = "db", open_error = |open| format!("{} is down", open.name()))]
    /// fn query() -> Result<(), String> {
    ///     Ok(())
    /// }
    ///
    /// Breaker::named("db").force_open();
    /// assert_eq!(query().unwrap_err(), "db is down");
    /// ```
    #[must_use]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How long until the breaker has room for a probe. If it was forced open, this is its
    /// cooldown.
    ///
    /// ```
    /// # use {retry_runtime::{Breaker, retry}, std::time::Duration};
    /// #[retry(breaker = "db", open_error = |open| open.retry_in())]
    /// fn query() -> Result<(), Duration> {
    ///     Ok(())
    /// }
    ///
    /// Breaker::named("db").force_open();
    /// assert_eq!(query(), Err(Duration::from_secs(30)));
    /// ```
    #[must_use]
    pub fn retry_in(&self) -> Duration {
        self.retry_in
    }
}

impl fmt::Display for CircuitOpen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "circuit breaker `{}` is open{}",
            escaped(&self.name),
            self.last_failure
        )
    }
}

impl Error for CircuitOpen {}

/// Its kind is `Other`, so that a caller with `on = Transient` does not retry against the open
/// breaker.
impl From<CircuitOpen> for io::Error {
    fn from(open: CircuitOpen) -> Self {
        Self::other(open)
    }
}

/// A limiter refused the attempt: its queue was full, or the wait too long. It becomes the
/// function's error by `From`, or by `limiter_error`.
///
/// ```
/// use std::time::Duration;
/// use retry_runtime::{LimitExceeded, Limiter, retry};
///
/// #[retry(limiter = "api", deadline = "5s")]
/// fn fetch() -> Result<(), Box<dyn std::error::Error>> {
///     Ok(())
/// }
///
/// Limiter::named("api").pause(Duration::from_secs(60));
/// assert!(fetch().unwrap_err().is::<LimitExceeded>());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LimitExceeded {
    name: Arc<str>,
    cause: LimitCause,
    retry_in: Option<Duration>,
    pub(crate) last_failure: LastFailure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LimitCause {
    FullQueue,
    QueueTimeout,
    Deadline,
    LongHint,
    Shutdown,
    Watching,
}

impl LimitExceeded {
    pub(crate) fn new(name: Arc<str>, cause: LimitCause, retry_in: Option<Duration>) -> Self {
        Self {
            name,
            cause,
            retry_in,
            last_failure: LastFailure::default(),
        }
    }

    /// The limiter's name.
    ///
    /// ```
    /// # use {retry_runtime::{Limiter, retry}, std::time::Duration};
    /// #[retry(limiter = "api", deadline = "5s", limiter_error = |refusal| format!("{} is busy", refusal.name()))]
    /// fn fetch() -> Result<(), String> {
    ///     Ok(())
    /// }
    ///
    /// Limiter::named("api").pause(Duration::from_secs(60));
    /// assert_eq!(fetch().unwrap_err(), "api is busy");
    /// ```
    #[must_use]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How long a pause or a rate would have held the attempt. `None` if that is not known, as when
    /// it was waiting for another to end.
    ///
    /// ```
    /// # use {retry_runtime::{Limiter, retry}, std::time::Duration};
    /// #[retry(limiter = "api", deadline = "5s", limiter_error = |refusal| refusal.retry_in())]
    /// fn fetch() -> Result<(), Option<Duration>> {
    ///     Ok(())
    /// }
    ///
    /// Limiter::named("api").pause(Duration::from_secs(60));
    /// assert!(fetch().unwrap_err() > Some(Duration::from_secs(59)));
    /// ```
    #[must_use]
    pub fn retry_in(&self) -> Option<Duration> {
        self.retry_in
    }
}

impl fmt::Display for LimitExceeded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.cause {
            LimitCause::FullQueue => "its queue is full",
            LimitCause::QueueTimeout => "its turn would come after `queue_timeout`",
            LimitCause::Deadline => "its turn would come too late to finish by the deadline",
            LimitCause::LongHint => "the service has asked for a pause above `max_hint`",
            LimitCause::Shutdown => "the program is shutting down",
            LimitCause::Watching => {
                "a log writer, a recorder or a listener cannot wait for a permit"
            }
        };
        write!(
            f,
            "limiter `{}` refused the call: {cause}{}",
            escaped(&self.name),
            self.last_failure
        )
    }
}

impl Error for LimitExceeded {}

/// Its kind is `Other`, so that a caller with `on = Transient` does not queue again.
impl From<LimitExceeded> for io::Error {
    fn from(refusal: LimitExceeded) -> Self {
        Self::other(refusal)
    }
}

/// `timeout` cut an attempt off. It becomes the function's error by `From`, or by `timeout_error`.
///
/// ```
/// use std::io;
/// use retry_runtime::retry;
///
/// #[retry(max = 1, timeout = "2s")]
/// async fn hang() -> io::Result<()> {
///     std::future::pending().await
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// let error = hang().await.unwrap_err();
/// assert_eq!(error.kind(), io::ErrorKind::TimedOut);
/// assert_eq!(error.to_string(), "attempt timed out after 2s");
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimedOut {
    pub(crate) after: Duration,
    pub(crate) last_failure: LastFailure,
}

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "attempt timed out after {:?}{}",
            self.after, self.last_failure
        )
    }
}

impl Error for TimedOut {}

impl From<TimedOut> for io::Error {
    fn from(timed_out: TimedOut) -> Self {
        Self::new(io::ErrorKind::TimedOut, timed_out)
    }
}

/// What `chaos_error` receives. It exists without the `chaos` feature too, so the closure compiles
/// either way.
///
/// ```
/// use retry_runtime::{InjectedFault, retry};
///
/// #[retry(chaos_error = |fault| match fault {
///     InjectedFault::Http(error) => error.status(),
///     _ => 500,
/// })]
/// fn fetch() -> Result<(), u16> {
///     Ok(())
/// }
/// # assert_eq!(fetch(), Ok(()));
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum InjectedFault {
    /// An injected io kind.
    Io(io::Error),
    /// An injected HTTP status.
    Http(HttpError),
}

impl fmt::Display for InjectedFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("injected fault")
    }
}

impl Error for InjectedFault {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(match self {
            Self::Io(error) => error,
            Self::Http(error) => error,
        })
    }
}
