mod adaptive;
mod config;
pub mod fleet;
mod gate;
mod latency;
#[cfg(all(test, retry_loom))]
mod loom_models;
mod pace;
mod permit;
mod queue;
mod quotas;
mod rate;
mod state;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use config::LimiterConfig;
pub(crate) use gate::Wait;
use gate::Wakers;
pub use permit::HeldPermit;
pub(crate) use permit::{Bounds, Charge, KeyedLimiter, Permit};
#[cfg(feature = "serde")]
pub(crate) use rate::MOST_RATES;
use state::{State, Totals};

use crate::observe::guards::{LimiterGauges, LimiterStats, QueueNews};
use crate::observe::{News, Warning};
use crate::policy::LONGEST;
use crate::sync::contain_panic;
use crate::sync::modelled::{Mutex, MutexGuard, lock};
use crate::time::clock::{self, Moment};
use crate::watched::Watching;

/// A limiter that refuses does so for many calls at once, and one line is enough.
const WARN_EVERY: Duration = Duration::from_secs(60);

/// Makes the callers of one service share a concurrency limit, a rate and a pause. Attempts that may not start yet wait
/// in one queue, threads and tasks alike. Cheap to clone.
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
pub struct Limiter(Arc<Shared>);

struct Shared {
    name: Arc<str>,
    state: Mutex<State>,
}

/// What an attempt tells a limiter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Feedback {
    /// It never ran, so it pays no rate.
    Unused,
    Nothing,
    Dropped,
    /// A deadline left it too little time, which is no sign of overload.
    CutShort,
    Succeeded,
    /// It failed, but not for want of capacity.
    RoomToSpare,
    Overloaded,
    /// Overload too, of a row or a lock.
    Contended,
    /// Overload too, by a quota.
    Paced,
    /// Overload too, and the service may still be working on it.
    TimedOut,
}

/// What a change has to announce once the lock is released.
#[derive(Default)]
struct Effects {
    wakers: Wakers,
    /// An attempt starts, after this long in the queue.
    waited: Option<Duration>,
    refused: bool,
    pause: Option<Duration>,
}

impl Limiter {
    /// A limiter outside the registry, for `limiter = expr`. The name only labels its events and errors.
    ///
    /// ```
    /// # use retry_runtime::{Limiter, LimiterConfig};
    /// let _private = Limiter::new("tenant", LimiterConfig::new());
    /// assert!(Limiter::all().is_empty());
    /// ```
    #[must_use]
    pub fn new(name: &str, config: LimiterConfig) -> Self {
        Self(Arc::new(Shared { name: name.into(), state: Mutex::new(State::new(config)) }))
    }

    /// Replaces the settings, at any time, also for the calls that are waiting. A pause and a concurrency that it has
    /// learned stay, and attempts in flight above a lowered limit run to their end.
    ///
    /// ```
    /// # use retry_runtime::{Limiter, LimiterConfig};
    /// assert_eq!(Limiter::named("db").configure(LimiterConfig::new().concurrency(4)).concurrency(), 4);
    /// ```
    pub fn configure(&self, config: LimiterConfig) -> &Self {
        self.update(true, Moment::LONG_AGO, |state, effects| state.configure(config, &mut effects.wakers));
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

    /// Starts no attempt, for any key, until this long from now. It never shortens a pause. A service that refuses
    /// everything with a hint does the same, for one key.
    ///
    /// ```
    /// # use {retry_runtime::Limiter, std::time::Duration};
    /// let limiter = Limiter::named("api");
    /// limiter.pause(Duration::from_secs(60));
    /// assert!(limiter.paused_for() > Duration::from_secs(59));
    /// ```
    pub fn pause(&self, length: Duration) {
        let length = length.min(LONGEST);
        self.update(true, Moment::LONG_AGO, |state, effects| {
            effects.pause = state.pause(length, &mut effects.wakers).then_some(length);
        });
    }

    /// What is left of the pause for calls without a `limiter_key`; zero if there is none.
    ///
    /// ```
    /// assert!(retry_runtime::Limiter::named("api").paused_for().is_zero());
    /// ```
    #[must_use]
    pub fn paused_for(&self) -> Duration {
        self.update(true, Moment::LONG_AGO, |state, _| state.without_key.pace.paused_until.since(state.now))
    }

    /// The present limit for calls without a `limiter_key`; `usize::MAX` if only a rate is set.
    ///
    /// ```
    /// assert_eq!(retry_runtime::Limiter::named("api").concurrency(), 20);
    /// ```
    #[must_use]
    pub fn concurrency(&self) -> usize {
        lock(&self.0.state).concurrency().unwrap_or(usize::MAX)
    }

    /// How many permits are out, for all keys. One that is lent to a call inside an attempt counts once.
    ///
    /// ```
    /// # use retry_runtime::{Limiter, retrying};
    /// assert_eq!(retrying!(limiter = "api", || Some(Limiter::named("api").in_flight())), Some(1));
    /// ```
    #[must_use]
    pub fn in_flight(&self) -> usize {
        lock(&self.0.state).totals.in_flight
    }

    /// How many calls are in the queue, for all keys.
    ///
    /// ```
    /// assert_eq!(retry_runtime::Limiter::named("api").waiting(), 0);
    /// ```
    #[must_use]
    pub fn waiting(&self) -> usize {
        lock(&self.0.state).totals.waiting
    }

    pub(crate) fn stats(&self) -> LimiterStats {
        let (concurrency, totals) = {
            let state = lock(&self.0.state);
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

    /// The one way to change the state, which is then at least as late as `reached`.
    #[inline]
    fn update<R>(&self, is_logged: bool, reached: Moment, change: impl FnOnce(&mut State, &mut Effects) -> R) -> R {
        let mut effects = Effects::default();
        let mut state = lock(&self.0.state);
        let (now, had_overflowed) = (clock::now(), state.has_overflowed);
        state.set_time(now, reached);
        let result = change(&mut state, &mut effects);

        let overflow = (state.has_overflowed && !had_overflowed).then_some(state.config.max_keys);
        let is_quiet = effects.wakers.to_wake.is_empty() && !effects.refused && effects.pause.is_none();
        if is_quiet && overflow.is_none() && !Watching::Metrics.is_on() {
            drop(state);
        } else {
            self.announce(state, &mut effects, overflow, is_logged);
        }
        result
    }

    /// Takes the lock along, to release it before anyone is told.
    #[inline(never)]
    fn announce(
        &self,
        mut state: MutexGuard<'_, State>,
        effects: &mut Effects,
        overflow: Option<usize>,
        is_logged: bool,
    ) {
        let now = state.now;
        let warns = is_logged && effects.refused && state.last_warning.is_none_or(|last| now.since(last) >= WARN_EVERY);
        if warns {
            state.last_warning = Some(now);
        }
        state.totals.refused += u64::from(effects.refused);
        state.totals.pauses += u64::from(effects.pause.is_some());
        let (totals, gauges) = (state.totals, Watching::Metrics.is_on().then(|| state.gauges()));
        let gauges = gauges.map(|gauges| difference(gauges, std::mem::replace(&mut state.reported, gauges)));
        drop(state);

        effects.wakers.to_wake.drain(..).for_each(|waker| contain_panic(|| waker.wake()));
        let limiter = &self.0.name;
        if let Some(max_keys) = overflow {
            News::Warning(Warning::TooManyLimiterKeys { limiter, max_keys }).publish_and_log_if(is_logged);
        }
        if warns {
            let Totals { in_flight, waiting, refused, .. } = totals;
            News::Warning(Warning::Limited { limiter, in_flight, waiting, refused }).publish();
        }
        if let Some(pause) = effects.pause {
            News::Pause { limiter, pause }.publish_and_log_if(is_logged);
        }
        if let Some(gauges) = gauges {
            News::Queue(limiter, QueueNews { gauges, waited: effects.waited, refused: effects.refused }).publish();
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
            News::Queue(&self.name, QueueNews { gauges, waited: None, refused: false }).publish();
        }
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LimiterStats { name, concurrency, in_flight, waiting, .. } = &self.stats();
        f.debug_struct("Limiter")
            .field("name", name)
            .field("concurrency", concurrency)
            .field("in_flight", in_flight)
            .field("waiting", waiting)
            .finish()
    }
}
