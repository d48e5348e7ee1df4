//! A limiter as its owner sees it, and the one way to change it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::calm::CalmGate;
use super::config::LimiterConfig;
use super::gate::Wakers;
use super::gates::{Gates, Totals};
use crate::engine::events::guards::{LimiterGauges, LimiterStats, QueueChange};
use crate::engine::events::{EventRef, Warning};
use crate::engine::policy::LONGEST;
use crate::engine::switches::Switch;
use crate::engine::sync::contain_panic;
use crate::engine::sync::modelled::{Mutex, MutexGuard, lock};
use crate::engine::time::clock::{self, Moment};

/// A limiter that refuses does so for many calls at once, and one line is enough.
const WARN_EVERY: Duration = Duration::from_secs(60);

/// Makes the callers of one service share a concurrency limit, a rate and a pause. Attempts that
/// may not start yet wait in one queue, threads and tasks alike. Cheap to clone.
///
/// ```
/// use std::io;
/// use retry_runtime::{Limiter, LimiterConfig, retry};
///
/// #[retry(limiter = "db")]
/// fn query() -> io::Result<usize> {
///     Ok(Limiter::named("db").in_flight())
/// }
///
/// Limiter::named("db").configure(LimiterConfig::new().concurrency(2));
/// let callers: Vec<_> = (0..8).map(|_| std::thread::spawn(query)).collect();
/// assert!(callers.into_iter().all(|caller| caller.join().unwrap().unwrap() <= 2));
/// ```
#[derive(Clone)]
pub struct Limiter(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) name: Arc<str>,
    pub(super) calm: CalmGate,
    state: Mutex<Gates>,
}

/// What a change has to announce once the lock is released.
#[derive(Default)]
pub(super) struct Announcements {
    pub(super) wakers: Wakers,
    /// An attempt starts, after this long in the queue.
    pub(super) waited: Option<Duration>,
    pub(super) refused: bool,
    pub(super) pause: Option<Duration>,
}

impl Limiter {
    /// A limiter outside the registry, for `limiter = expr`. The name only labels its events and
    /// errors.
    ///
    /// ```
    /// # use retry_runtime::{Limiter, LimiterConfig};
    /// let _private = Limiter::new("tenant", LimiterConfig::new());
    /// assert!(Limiter::all().is_empty());
    /// ```
    #[must_use]
    pub fn new(name: &str, config: LimiterConfig) -> Self {
        Self(Arc::new(Shared {
            name: name.into(),
            calm: CalmGate::default(),
            state: Mutex::new(Gates::new(config)),
        }))
    }

    /// Replaces the settings, at any time, also for the calls that are waiting. A pause and a
    /// concurrency that it has learned stay, and attempts in flight above a lowered limit run
    /// to their end.
    ///
    /// ```
    /// # use retry_runtime::{Limiter, LimiterConfig};
    /// assert_eq!(Limiter::named("db").configure(LimiterConfig::new().concurrency(4)).concurrency(), 4);
    /// ```
    pub fn configure(&self, config: LimiterConfig) -> &Self {
        self.update(true, Moment::LONG_AGO, |state, to_announce| {
            state.configure(config, &mut to_announce.wakers)
        });
        self
    }

    /// The name in errors, events, statistics and metrics.
    ///
    /// ```
    /// # use retry_runtime::{Limiter, LimiterConfig};
    /// assert_eq!(Limiter::new("tenant", LimiterConfig::new()).name(), "tenant");
    /// ```
    #[must_use]
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Starts no attempt, for any key, until this long from now. It never shortens a pause. A
    /// service that refuses everything with a hint does the same, for one key.
    ///
    /// ```
    /// # use {retry_runtime::Limiter, std::time::Duration};
    /// let limiter = Limiter::named("api");
    /// limiter.pause(Duration::from_secs(60));
    /// assert!(limiter.paused_for() > Duration::from_secs(59));
    /// ```
    pub fn pause(&self, length: Duration) {
        let length = length.min(LONGEST);
        self.update(true, Moment::LONG_AGO, |state, to_announce| {
            to_announce.pause = state
                .pause(length, &mut to_announce.wakers)
                .then_some(length);
        });
    }

    /// What is left of the pause for calls without a `limiter_key`; zero if there is none.
    ///
    /// ```
    /// assert!(retry_runtime::Limiter::named("api").paused_for().is_zero());
    /// ```
    #[must_use]
    pub fn paused_for(&self) -> Duration {
        self.update(true, Moment::LONG_AGO, |state, _| {
            state.without_key.pace.paused_until.since(state.now)
        })
    }

    /// The present limit for calls without a `limiter_key`; `usize::MAX` if only a rate is set.
    ///
    /// ```
    /// assert_eq!(retry_runtime::Limiter::named("api").concurrency(), 20);
    /// ```
    #[must_use]
    pub fn concurrency(&self) -> usize {
        self.lock().concurrency().unwrap_or(usize::MAX)
    }

    /// How many permits are out, for all keys. One that is lent to a call inside an attempt counts
    /// once.
    ///
    /// ```
    /// # use retry_runtime::{Limiter, retrying};
    /// assert_eq!(retrying!(limiter = "api", || Some(Limiter::named("api").in_flight())), Some(1));
    /// ```
    #[must_use]
    pub fn in_flight(&self) -> usize {
        self.lock().totals.in_flight
    }

    /// How many calls are in the queue, for all keys.
    ///
    /// ```
    /// assert_eq!(retry_runtime::Limiter::named("api").waiting(), 0);
    /// ```
    #[must_use]
    pub fn waiting(&self) -> usize {
        self.lock().totals.waiting
    }

    pub(crate) fn stats(&self) -> LimiterStats {
        let (concurrency, totals) = {
            let state = self.lock();
            (state.concurrency(), state.totals)
        };
        LimiterStats {
            name: self.name().to_owned(),
            concurrency: concurrency.map(|limit| limit as u64),
            in_flight: totals.in_flight as u64,
            waiting: totals.waiting as u64,
            waited: totals.waited,
            refused: totals.refused,
            pauses: totals.pauses,
        }
    }

    /// Brings the metrics up to date.
    #[cfg(feature = "metrics")]
    pub(crate) fn report(&self) {
        self.update(true, Moment::LONG_AGO, |_, _| ());
    }

    /// Takes the lock, and with it the count of the permits that were given without one.
    pub(super) fn lock(&self) -> MutexGuard<'_, Gates> {
        let mut state = lock(&self.0.state);
        if let Some(counts) = self.0.calm.close() {
            state.take_over(counts);
        }
        state
    }

    /// The one way to change the state, which is then at least as late as `reached`.
    #[inline]
    pub(super) fn update<R>(
        &self,
        is_logged: bool,
        reached: Moment,
        change: impl FnOnce(&mut Gates, &mut Announcements) -> R,
    ) -> R {
        let mut to_announce = Announcements::default();
        let mut state = self.lock();
        let (now, had_overflowed) = (clock::now(), state.has_overflowed);
        state.set_time(now, reached);
        let result = change(&mut state, &mut to_announce);
        if let Some((counts, limit)) = state.if_calm() {
            self.0.calm.open(counts, limit);
        }

        let overflow = (state.has_overflowed && !had_overflowed).then_some(state.config.max_keys);
        let is_quiet = to_announce.wakers.to_wake.is_empty()
            && !to_announce.refused
            && to_announce.pause.is_none();
        if is_quiet && overflow.is_none() && !Switch::QueueGauges.is_on() {
            drop(state);
        } else {
            self.announce(state, &mut to_announce, overflow, is_logged);
        }
        result
    }

    /// Takes the lock along, to release it before anyone is told.
    #[inline(never)]
    fn announce(
        &self,
        mut state: MutexGuard<'_, Gates>,
        to_announce: &mut Announcements,
        overflow: Option<usize>,
        is_logged: bool,
    ) {
        let now = state.now;
        let warns = is_logged
            && to_announce.refused
            && state
                .last_warning
                .is_none_or(|last| now.since(last) >= WARN_EVERY);
        if warns {
            state.last_warning = Some(now);
        }
        state.totals.refused += u64::from(to_announce.refused);
        state.totals.pauses += u64::from(to_announce.pause.is_some());
        let (totals, gauges) = (
            state.totals,
            Switch::QueueGauges.is_on().then(|| state.gauges()),
        );
        let gauges =
            gauges.map(|gauges| difference(gauges, std::mem::replace(&mut state.reported, gauges)));
        drop(state);

        for waker in to_announce.wakers.to_wake.drain(..) {
            contain_panic(|| waker.wake());
        }
        let limiter = &self.0.name;
        if let Some(max_keys) = overflow {
            EventRef::Warning(Warning::TooManyLimiterKeys { limiter, max_keys })
                .publish_and_log_if(is_logged);
        }
        if warns {
            let Totals {
                in_flight,
                waiting,
                refused,
                ..
            } = totals;
            EventRef::Warning(Warning::Limited {
                limiter,
                in_flight,
                waiting,
                refused,
            })
            .publish();
        }
        if let Some(pause) = to_announce.pause {
            EventRef::Pause { limiter, pause }.publish_and_log_if(is_logged);
        }
        if let Some(gauges) = gauges {
            EventRef::Queue(
                limiter,
                QueueChange {
                    gauges,
                    waited: to_announce.waited,
                    refused: to_announce.refused,
                },
            )
            .publish();
        }
    }
}

fn difference(new: LimiterGauges, old: LimiterGauges) -> LimiterGauges {
    std::array::from_fn(|at| new[at] - old[at])
}

/// Its share of the gauges goes with it.
impl Drop for Shared {
    fn drop(&mut self) {
        let gauges = difference(LimiterGauges::default(), lock(&self.state).reported);
        if gauges != LimiterGauges::default() {
            EventRef::Queue(
                &self.name,
                QueueChange {
                    gauges,
                    waited: None,
                    refused: false,
                },
            )
            .publish();
        }
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LimiterStats {
            name,
            concurrency,
            in_flight,
            waiting,
            ..
        } = &self.stats();
        f.debug_struct("Limiter")
            .field("name", name)
            .field("concurrency", concurrency)
            .field("in_flight", in_flight)
            .field("waiting", waiting)
            .finish()
    }
}
