//! What user code can learn about the call that it runs in.

use std::fmt;
use std::time::Duration;

use super::attempt_state::AttemptState;
use super::reading::Reader;
use super::scope::Commit;
use super::site::Site;
use super::time::clock::{self, Moment, sooner};

/// What counts the cost of a call's attempts.
pub trait CostMeter: Sync {
    /// Corrects the cost of the running attempt, or of its hedge.
    fn set_cost(&self, is_hedge: bool, cost: u64);
}

/// The running attempt, as bound by `attempt = name`.
///
/// ```
/// use retry_runtime::{Attempt, retry};
///
/// fn replica(attempt: Attempt<'_>) -> &'static str {
///     if attempt.number() == 1 { "primary" } else { "standby" }
/// }
///
/// #[retry(base = "1ms", attempt = attempt)]
/// fn read() -> Option<&'static str> {
///     Some(replica(attempt)).filter(|name| *name == "standby")
/// }
///
/// assert_eq!(read(), Some("standby"));
/// ```
#[derive(Clone, Copy)]
pub struct Attempt<'call> {
    pub(crate) number: u32,
    pub(crate) is_hedge: bool,
    pub(crate) deadline: Option<Moment>,
    /// Its start, and its `timeout`.
    pub(crate) timeout: Option<(Moment, Duration)>,
    pub(crate) meter: Option<&'call dyn CostMeter>,
    pub(crate) state: &'call AttemptState,
    pub(crate) classes: Option<Reader>,
    pub(crate) site: &'static Site,
}

impl<'call> Attempt<'call> {
    /// Which attempt this is, from 1.
    ///
    /// ```
    /// #[retry_runtime::retry(base = "1ms", attempt = this)]
    /// fn third_time() -> Option<u32> {
    ///     (this.number() == 3).then_some(this.number())
    /// }
    ///
    /// assert_eq!(third_time(), Some(3));
    /// ```
    #[must_use]
    pub fn number(&self) -> u32 {
        self.number
    }

    /// The time until its `timeout`, or the deadline of this call or of one around it, if there is
    /// any.
    ///
    /// ```
    /// #[retry_runtime::retry(deadline = "5s", attempt = this)]
    /// fn socket_timeout() -> Option<std::time::Duration> {
    ///     this.time_left()
    /// }
    ///
    /// assert!(socket_timeout().unwrap().as_secs() <= 5);
    /// ```
    #[must_use]
    pub fn time_left(&self) -> Option<Duration> {
        let cutoff = self
            .timeout
            .map(|(started, timeout)| self.state.progress().unwrap_or(started).plus(timeout));
        sooner(self.deadline, cutoff).map(|end| end.since(clock::now()))
    }

    /// A random UUID, made on first use and the same for every attempt of this call.
    ///
    /// Another call would draw another key. So this call may repeat itself, but no `#[retry]`
    /// function around it repeats it. If it gives up, it gets `on_doubt`, and never `fallback`.
    ///
    /// ```
    /// #[retry_runtime::retry(max = 1, base = "1ms", attempt = this, keep(sent))]
    /// fn pay(sent: &mut Vec<String>) -> Option<()> {
    ///     sent.push(this.idempotency_key().to_owned());
    ///     None
    /// }
    ///
    /// let mut sent = Vec::new();
    /// pay(&mut sent);
    /// assert_eq!(sent[0], sent[1]);
    /// ```
    #[must_use]
    pub fn idempotency_key(&self) -> &'call str {
        self.state.key()
    }

    /// Begins a commit that [`commit!`](crate::commit) cannot wrap, as when a driver commits by
    /// itself at the end of a closure. End it through the [`Commit`] that this gives.
    ///
    /// Until then, the `#[retry]` functions that the body calls retry only conflicts and
    /// [definite refusals](crate::guide::retrying_safely#definite-refusals).
    ///
    /// ```
    /// use std::io::{self, ErrorKind};
    ///
    /// /// Commits if the closure gives `Ok`, and loses the reply.
    /// fn transaction(work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    ///     work().and(Err(ErrorKind::ConnectionReset.into()))
    /// }
    ///
    /// #[retry_runtime::retry(attempt = attempt)]
    /// fn pay(charges: &mut u32) -> io::Result<()> {
    ///     let mut commit = None;
    ///     let result = transaction(|| {
    ///         *charges += 1;
    ///         commit = Some(attempt.committing());
    ///         Ok(())
    ///     });
    ///     match (commit, &result) {
    ///         (Some(commit), Ok(())) => commit.done(),
    ///         (Some(commit), Err(error)) => commit.failed(error),
    ///         (None, _) => {}
    ///     }
    ///     result
    /// }
    ///
    /// let mut charges = 0;
    /// assert!(pay(&mut charges).is_err() && charges == 1);
    /// ```
    pub fn committing(&self) -> Commit {
        self.state.committing(self.classes)
    }

    /// Makes this attempt's `transaction` roll back even though the body gives `Ok`, as for a dry
    /// run.
    ///
    /// ```
    /// struct Draft<'a>(&'a mut bool);
    ///
    /// impl Draft<'_> {
    ///     fn commit(self) -> std::io::Result<()> {
    ///         *self.0 = true;
    ///         Ok(())
    ///     }
    /// }
    ///
    /// #[retry_runtime::retry(transaction(draft = Draft(is_stored)), attempt = attempt)]
    /// fn purge(is_stored: &mut bool, is_dry_run: bool) -> std::io::Result<u32> {
    ///     if is_dry_run {
    ///         attempt.skip_commit();
    ///     }
    ///     Ok(7)
    /// }
    ///
    /// let mut is_stored = false;
    /// assert!(purge(&mut is_stored, true).is_ok() && !is_stored);
    /// ```
    pub fn skip_commit(&self) {
        self.state.skip_commit_of(self.number);
    }

    #[doc(hidden)]
    #[must_use]
    pub fn __skips_commit(&self) -> bool {
        self.state.skips_commit_of(self.number)
    }

    /// Says that the work so far is recorded, and that a retry will not repeat it.
    ///
    /// The commits that are done no longer keep this call from retrying, though they still do the
    /// calls around it. One that is in doubt or still running is never forgotten. The count towards
    /// `max` and the waits start over, and `timeout` counts from now. If the attempt then fails, a
    /// breaker counts an answer, and the retry costs no budget.
    ///
    /// ```
    /// #[retry_runtime::retry(max = 1, base = "1ms", attempt = attempt, keep(done))]
    /// fn import(done: &mut u32) -> Result<u32, &'static str> {
    ///     retry_runtime::commit!(Ok::<_, &str>("stored"))?;
    ///     *done += 1;
    ///     attempt.progressed();
    ///     if *done < 5 { Err("connection lost") } else { Ok(*done) }
    /// }
    ///
    /// assert_eq!(import(&mut 0), Ok(5));
    /// ```
    pub fn progressed(&self) {
        self.state.progressed();
    }

    /// Corrects this attempt's `cost`, up or down, once the real one is known. It takes any
    /// integer, and ignores one that is negative. Without a
    /// [`cost_rate`](crate::LimiterConfig::cost_rate) it does nothing.
    ///
    /// ```
    /// # use {retry_runtime::{Limiter, LimiterConfig, retry}, std::time::Duration};
    /// #[retry(limiter = "model", cost = 4_000, deadline = "1s", attempt = attempt)]
    /// fn complete() -> Option<()> {
    ///     attempt.set_cost(300);
    ///     Some(())
    /// }
    ///
    /// Limiter::named("model").configure(LimiterConfig::new().cost_rate(5_000, Duration::from_secs(60)));
    /// assert_eq!((0..9).filter_map(|_| complete()).count(), 4);
    /// ```
    pub fn set_cost(&self, cost: impl TryInto<u64>) {
        if let Some((meter, cost)) = self.meter.zip(cost.try_into().ok()) {
            meter.set_cost(self.is_hedge, cost);
        }
    }

    /// Says that no attempt can follow this one, as when it uses up a stream. If it fails, the
    /// guards count that as usual, and the call ends as if its attempts were used up, whatever an
    /// override says. No hedge starts either.
    ///
    /// ```
    /// #[retry_runtime::retry(base = "1ms", attempt = attempt)]
    /// fn upload(stream: &mut Option<&str>) -> Result<(), u32> {
    ///     if attempt.number() == 2 {
    ///         let _sent = stream.take();
    ///         attempt.make_last();
    ///     }
    ///     Err(attempt.number())
    /// }
    ///
    /// assert_eq!(upload(&mut Some("data")), Err(2));
    /// ```
    pub fn make_last(&self) {
        self.state.make_last();
    }

    /// Like [`make_last`](Self::make_last), for a request that may not be sent again. The reason is
    /// `not_repeatable`.
    pub fn forbid_repeat(&self) {
        self.state.forbid_repeat();
    }
}

impl fmt::Debug for Attempt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attempt")
            .field("number", &self.number)
            .finish_non_exhaustive()
    }
}
