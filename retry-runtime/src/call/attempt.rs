//! What user code can learn about the call that it runs in.

use std::fmt;
use std::time::Duration;

use super::notes::Notes;
use crate::guard::limiter::Charge;
use crate::time::clock::{self, Moment, sooner};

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
    pub(super) number: u32,
    pub(super) deadline: Option<Moment>,
    /// Its start, and its `timeout`.
    pub(super) timeout: Option<(Moment, Duration)>,
    pub(super) charge: Option<Charge<'call>>,
    pub(super) notes: &'call Notes,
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

    /// The time until its `timeout`, or the deadline of this call or of one around it, if there is any.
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
        let cutoff =
            self.timeout.map(|(started, timeout)| self.notes.effects().progress.unwrap_or(started).plus(timeout));
        sooner(self.deadline, cutoff).map(|end| end.since(clock::now()))
    }

    /// A random UUID, made on first use and the same for every attempt of this call.
    ///
    /// Another call would draw another key. So once this one may have taken effect, no `#[retry]` function around it retries.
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
        self.notes.key()
    }

    /// Says that what follows may take effect even if it fails. Call it just before `COMMIT`, and make that the
    /// attempt's last step.
    ///
    /// From then on, only a [conflict](crate::on::ConflictError) or a [definite refusal](crate::guide::layers#definite-refusals)
    /// is retried. Any other failure, a `timeout` included, ends the call with that error and the reason `in_doubt`, and no
    /// `fallback` runs. The same holds for the `#[retry]` functions that it then calls, and none that calls this one repeats
    /// the commit. So the transaction commits at most once.
    ///
    /// ```
    /// use std::io::{self, ErrorKind};
    ///
    /// #[retry_runtime::retry(base = "1ms", attempt = this, keep(replies_to_commit))]
    /// fn pay(replies_to_commit: &mut Vec<ErrorKind>) -> io::Result<()> {
    ///     this.committing();
    ///     Err(replies_to_commit.remove(0).into())
    /// }
    ///
    /// let error = pay(&mut vec![ErrorKind::Deadlock, ErrorKind::ConnectionReset]).unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    /// ```
    pub fn committing(&self) {
        self.notes.committing();
    }

    /// Takes back [`committing`](Self::committing), after an answer which shows that nothing took effect.
    ///
    /// ```
    /// #[retry_runtime::retry(base = "1ms", attempt = this)]
    /// fn pay() -> Result<u32, &'static str> {
    ///     this.committing();
    ///     if this.number() == 1 {
    ///         this.refused();
    ///         return Err("busy, nothing was charged");
    ///     }
    ///     Ok(this.number())
    /// }
    ///
    /// assert_eq!(pay(), Ok(2));
    /// ```
    pub fn refused(&self) {
        self.notes.refused();
    }

    #[doc(hidden)]
    pub fn __goes_on(&self, has_committed: bool) {
        self.notes.goes_on(has_committed);
    }

    /// Says that the work so far is recorded, and that a retry will not repeat it.
    ///
    /// The commits so far no longer keep this call from retrying, though they still do the calls around it. The count
    /// towards `max` and the waits start over, and `timeout` counts from now. If the attempt then fails, a breaker counts an
    /// answer, and the retry costs no budget.
    ///
    /// ```
    /// #[retry_runtime::retry(max = 1, base = "1ms", attempt = attempt, keep(done))]
    /// fn import(done: &mut u32) -> Result<u32, &'static str> {
    ///     attempt.committing();
    ///     *done += 1;
    ///     attempt.progressed();
    ///     if *done < 5 { Err("connection lost") } else { Ok(*done) }
    /// }
    ///
    /// assert_eq!(import(&mut 0), Ok(5));
    /// ```
    pub fn progressed(&self) {
        self.notes.progressed();
    }

    /// Corrects this attempt's `cost`, up or down, once the real one is known. It takes any integer, and ignores one that
    /// is negative. Without a [`cost_rate`](crate::LimiterConfig::cost_rate) it does nothing.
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
        if let Some((charge, cost)) = self.charge.zip(cost.try_into().ok()) {
            charge.set_cost(cost);
        }
    }

    /// Says that no attempt can follow this one, as when it uses up a stream. If it fails, the guards count that as
    /// usual, and the call ends as if its attempts were used up, whatever an override says. No hedge starts either.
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
        self.notes.make_last();
    }

    /// Like [`make_last`](Self::make_last), for a request that may not be sent again. The reason is `not_repeatable`.
    pub fn forbid_repeat(&self) {
        self.notes.forbid_repeat();
    }
}

impl fmt::Debug for Attempt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attempt").field("number", &self.number).finish_non_exhaustive()
    }
}
