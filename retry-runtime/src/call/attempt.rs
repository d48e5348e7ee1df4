//! What user code can learn about the call that it runs in.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::context;
use crate::time::clock::{self, Moment};
use crate::time::entropy;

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
#[derive(Clone, Copy, Debug)]
pub struct Attempt<'call> {
    pub(crate) number: u32,
    pub(crate) deadline: Option<Moment>,
    pub(crate) notes: &'call Notes,
}

/// What the bodies of one call write through their [`Attempt`].
#[derive(Debug, Default)]
pub struct Notes {
    key: OnceLock<String>,
    is_committing: AtomicBool,
    is_last: AtomicBool,
}

impl Notes {
    /// For when an attempt has ended.
    #[inline]
    pub(super) fn take_committing(&self) -> bool {
        self.is_committing.load(Relaxed) && self.is_committing.swap(false, Relaxed)
    }

    #[inline]
    pub(super) fn is_last(&self) -> bool {
        self.is_last.load(Relaxed)
    }

    #[doc(hidden)]
    pub fn make_last(&self) {
        self.is_last.store(true, Relaxed);
    }

    pub(crate) fn is_committing(&self) -> bool {
        self.is_committing.load(Relaxed)
    }
}

impl Drop for Notes {
    #[inline]
    fn drop(&mut self) {
        if *self.is_committing.get_mut() {
            context::tell(|heard| heard.are_in_doubt = true);
        }
    }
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

    /// The time until the deadline of this call or of one around it, if there is any.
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
        self.deadline.map(|deadline| deadline.since(clock::now()))
    }

    /// A random UUID, made on first use and the same for every attempt of this call.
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
        self.notes.key.get_or_init(random_uuid)
    }

    /// Says that what follows may take effect even if it fails. Call it just before `COMMIT`, and make that the
    /// attempt's last step.
    ///
    /// Until this attempt ends, only a [conflict](crate::on::ConflictError) is retried. Any other retryable failure, a
    /// `timeout` included, ends the call with that error and the reason `in_doubt`, and no `fallback` runs. So the
    /// transaction commits at most once.
    ///
    /// The same holds for the `#[retry]` functions that it then calls. One that calls this function would retry, and so
    /// commit again, unless it has `nested`.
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
        self.notes.is_committing.store(true, Relaxed);
        context::note_committing();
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
}

/// Version 4, variant 1.
fn random_uuid() -> String {
    let high = (entropy::unique() & !0xf000) | 0x4000;
    let low = (entropy::unique() >> 2) | (1 << 63);
    let hex = format!("{high:016x}{low:016x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
