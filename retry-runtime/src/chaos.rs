//! Makes annotated functions fail or slow down, by name.
//!
//! A fault stands in for the body, so it meets the same filters, timeout, breaker and budget as a real failure.
//!
//! ```
//! use std::io;
//! use retry_runtime::chaos::{self, Fault};
//! use retry_runtime::retry;
//!
//! #[retry(name = "orders::load", base = "1ms")]
//! fn load() -> io::Result<u32> {
//!     Ok(7)
//! }
//!
//! let outage = chaos::inject("orders::*", Fault::io(io::ErrorKind::ConnectionReset));
//! assert!(load().is_err());
//! drop(outage);
//! assert!(load().is_ok());
//! ```

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::http::HttpError;
use crate::overrides::Pattern;
use crate::policy::{LONGEST, MILLION, millionths};
use crate::world::sync::lock;
use crate::world::{Registry, entropy};
use crate::{InjectedFault, events};

/// What to inject, and how often. Unless limited, it strikes every attempt.
///
/// ```
/// use std::time::Duration;
/// use retry_runtime::chaos::Fault;
///
/// let throttled_twice = Fault::http(429).retry_after(Duration::from_secs(5)).times(2);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Fault {
    effect: Effect,
    times: u64,
    rate_millionths: u32,
}

#[derive(Clone, Debug)]
enum Effect {
    Io(io::ErrorKind),
    Http(HttpError),
    Latency(Duration),
}

impl Fault {
    fn new(effect: Effect) -> Self {
        Self { effect, times: u64::MAX, rate_millionths: MILLION }
    }

    /// Fails the attempt with an `io::Error` of this kind. The body does not run.
    ///
    /// ```
    /// let refused = retry_runtime::chaos::Fault::io(std::io::ErrorKind::ConnectionRefused);
    /// ```
    pub fn io(kind: io::ErrorKind) -> Self {
        Self::new(Effect::Io(kind))
    }

    /// Fails the attempt with an [`HttpError`] of this status. The body does not run.
    ///
    /// ```
    /// let unavailable = retry_runtime::chaos::Fault::http(503);
    /// ```
    pub fn http(status: u16) -> Self {
        Self::new(Effect::Http(HttpError::new(status)))
    }

    /// Delays the attempt, by 30 days at most. The body then runs, unless another fault or the timeout stops it.
    ///
    /// ```
    /// let slow = retry_runtime::chaos::Fault::latency(std::time::Duration::from_secs(30));
    /// ```
    pub fn latency(latency: Duration) -> Self {
        Self::new(Effect::Latency(latency.min(LONGEST)))
    }

    /// Adds a `Retry-After` hint to an HTTP fault. Other faults carry none.
    ///
    /// ```
    /// # use {retry_runtime::chaos::Fault, std::time::Duration};
    /// let back_in_a_minute = Fault::http(503).retry_after(Duration::from_secs(60));
    /// ```
    pub fn retry_after(mut self, hint: Duration) -> Self {
        if let Effect::Http(error) = self.effect {
            self.effect = Effect::Http(error.retry_after(format!("{}.{:09}", hint.as_secs(), hint.subsec_nanos())));
        }
        self
    }

    /// Stops after striking this many attempts.
    ///
    /// ```
    /// let next_two = retry_runtime::chaos::Fault::http(503).times(2);
    /// ```
    pub fn times(mut self, attempts: u64) -> Self {
        self.times = attempts;
        self
    }

    /// Strikes each attempt with this probability, from 0 to 1. NaN counts as 0.
    ///
    /// ```
    /// let one_in_ten = retry_runtime::chaos::Fault::http(503).rate(0.1);
    /// ```
    pub fn rate(mut self, rate: f64) -> Self {
        self.rate_millionths = millionths(rate, MILLION);
        self
    }
}

/// Injects `fault` into the function of this name, or into all that match a `prefix*`, until the result is dropped.
///
/// Inside a sandbox it affects that sandbox alone; otherwise, the whole process. Where several faults apply, their
/// latencies add up and the oldest error strikes.
///
/// ```
/// # use retry_runtime::{chaos::{self, Fault}, http::HttpError, retry};
/// #[retry(name = "fetch", base = "1ms", attempt = attempt)]
/// fn fetch() -> Result<u32, HttpError> {
///     Ok(attempt.number())
/// }
///
/// let _blip = chaos::inject("fetch", Fault::http(503).times(2));
/// assert_eq!(fetch(), Ok(3));
/// ```
pub fn inject(name: &str, fault: Fault) -> Injection {
    let (injected, missed) = (AtomicU64::new(0), AtomicU64::new(0));
    let active = Arc::new(Active { pattern: Pattern::new(name), fault, injected, missed });
    Registry::with(|registry| {
        let mut faults = lock(&registry.faults.0);
        faults.retain(|fault| fault.strong_count() > 0);
        faults.push(Arc::downgrade(&active));
    });
    INJECTIONS_IN_PROCESS.fetch_add(1, Relaxed);
    Injection(active)
}

/// Keeps a fault in force until it is dropped.
///
/// ```
/// use retry_runtime::chaos::{self, Fault, Injection};
///
/// let injection: Injection = chaos::inject("app::*", Fault::http(503));
/// drop(injection);
/// ```
#[derive(Debug)]
#[must_use = "the fault ends when this is dropped"]
pub struct Injection(Arc<Active>);

impl Injection {
    /// How many attempts it has struck. 0 may mean that the name is misspelt.
    ///
    /// ```
    /// # use retry_runtime::{chaos::{self, Fault}, retry};
    /// #[retry(name = "find", base = "1ms")]
    /// fn find() -> Option<u8> {
    ///     Some(1)
    /// }
    ///
    /// let outage = chaos::inject("find", Fault::http(503));
    /// assert_eq!((find(), outage.injected()), (None, 4));
    /// ```
    #[must_use]
    pub fn injected(&self) -> u64 {
        self.0.injected.load(Relaxed)
    }

    /// How many attempts ran untouched because the function's error has no `From` for the fault and no `chaos_error`.
    /// The first is also logged as a warning.
    ///
    /// ```
    /// # use retry_runtime::{chaos::{self, Fault}, retry};
    /// #[retry(name = "find")]
    /// fn find() -> Result<u8, String> {
    ///     Ok(1)
    /// }
    ///
    /// let outage = chaos::inject("find", Fault::http(503));
    /// assert_eq!((find(), outage.missed()), (Ok(1), 1));
    /// ```
    #[must_use]
    pub fn missed(&self) -> u64 {
        self.0.missed.load(Relaxed)
    }
}

impl Drop for Injection {
    fn drop(&mut self) {
        INJECTIONS_IN_PROCESS.fetch_sub(1, Relaxed);
    }
}

static INJECTIONS_IN_PROCESS: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub(crate) fn any_injected() -> bool {
    INJECTIONS_IN_PROCESS.load(Relaxed) > 0
}

#[derive(Debug)]
struct Active {
    pattern: Pattern,
    fault: Fault,
    injected: AtomicU64,
    missed: AtomicU64,
}

impl Active {
    fn strikes(&self) -> bool {
        let Fault { times, rate_millionths, .. } = self.fault;
        (rate_millionths == MILLION || entropy::seed() % u64::from(MILLION) < rate_millionths.into())
            && self.injected.fetch_update(Relaxed, Relaxed, |done| (done < times).then(|| done + 1)).is_ok()
    }
}

/// What strikes one attempt.
pub(crate) struct Drawn {
    pub(crate) latency: Duration,
    pub(crate) error: Option<InjectedFault>,
}

pub(crate) struct Faults(Mutex<Vec<Weak<Active>>>);

impl Faults {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    #[cold]
    pub(crate) fn draw(&self, function: &'static str, takes_io: bool, takes_http: bool) -> Option<Drawn> {
        let matches = |active: &Arc<Active>| active.pattern.specificity(function).is_some();
        let matching: Vec<_> = lock(&self.0).iter().filter_map(Weak::upgrade).filter(matches).collect();
        let (mut latency, mut error) = (None, None);
        for active in matching {
            match &active.fault.effect {
                Effect::Latency(more) if active.strikes() => {
                    latency = Some(more.saturating_add(latency.unwrap_or_default()))
                }
                Effect::Latency(_) => {}
                _ if error.is_some() => {}
                Effect::Io(kind) if takes_io => {
                    error =
                        active.strikes().then(|| InjectedFault::Io(io::Error::new(*kind, format!("injected: {kind}"))));
                }
                Effect::Http(http) if takes_http => error = active.strikes().then(|| InjectedFault::Http(http.clone())),
                _ if active.missed.fetch_add(1, Relaxed) == 0 => events::log::not_injected(function),
                _ => {}
            }
        }
        (latency.is_some() || error.is_some()).then(|| Drawn { latency: latency.unwrap_or_default(), error })
    }
}
