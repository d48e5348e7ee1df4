//! One limiter's side of the exchange: what it wants and has seen, and what it does with the answer.

use std::time::{Duration, Instant};

use retry_runtime::Limiter;

/// Shares are exchanged as millionths.
const WHOLE: f64 = 1e6;
/// Room to grow, for calls that are refused instead of waiting, and for those that come unevenly.
const HEADROOM: f64 = 1.5;

pub(crate) struct Member {
    limiter: Limiter,
    /// `None` before the first contact.
    held: Option<u32>,
    last_reading: (Instant, Duration),
    /// The share that it has lately used. It rises at once and falls slowly.
    usage: f64,
    /// A pause that ends by then is known to the fleet, and is not told again.
    known_pause: Instant,
    has_warned: bool,
}

pub(crate) struct Report {
    pub(crate) wanted: u32,
    pub(crate) held: Option<u32>,
    pub(crate) pause: Duration,
}

pub(crate) struct Answer {
    pub(crate) share: u32,
    pub(crate) pause: Duration,
    pub(crate) skipped: u64,
}

impl Member {
    pub(crate) fn new(limiter: Limiter, expected_members: u32) -> Self {
        limiter.set_share(1.0 / f64::from(expected_members));
        let now = Instant::now();
        Self {
            last_reading: (now, limiter.rate_used()),
            limiter,
            held: None,
            usage: 0.0,
            known_pause: now,
            has_warned: false,
        }
    }

    pub(crate) fn name(&self) -> &str {
        self.limiter.name()
    }

    pub(crate) fn report(&mut self) -> Report {
        let (now, used) = (Instant::now(), self.limiter.rate_used());
        let (then, used_then) = std::mem::replace(&mut self.last_reading, (now, used));
        let usage = (used - used_then).div_duration_f64((now - then).max(crate::TICK)).min(1.0);
        self.usage = usage.max((self.usage + usage) / 2.0);
        // A caller in a loop uses exactly its share, however unfair that is. Only its waiting shows that it wants more.
        let wanted = if self.limiter.waits_for_rate() { 1.0 } else { (self.usage * HEADROOM).min(1.0) };
        // `now` is from before this reading and `known_pause` from after its own, so a pause never seems to have grown.
        let pause = Some(self.limiter.paused_for()).filter(|pause| now + *pause > self.known_pause);
        Report { wanted: (wanted * WHOLE) as u32, held: self.held, pause: pause.unwrap_or_default() }
    }

    pub(crate) fn take(&mut self, report: &Report, answer: &Answer) {
        if self.held.replace(answer.share) != Some(answer.share) {
            self.limiter.set_share(f64::from(answer.share) / WHOLE);
        }
        // Each answer has the same pause again, a little late. That must not lengthen it.
        let is_longer = answer.pause > self.limiter.paused_for() + Duration::from_millis(20);
        if is_longer {
            self.limiter.pause(answer.pause);
        }
        if is_longer || !report.pause.is_zero() {
            let pause = answer.pause.max(report.pause).min(self.limiter.paused_for());
            self.known_pause = self.known_pause.max(Instant::now() + pause + Duration::from_millis(20));
        }
        if answer.skipped > 0 && !std::mem::replace(&mut self.has_warned, true) {
            let message = "skipped entries that are unreadable or of a later format, so the total may be too high";
            tracing::warn!(event = "unreadable_entry", limiter = self.name(), entries = answer.skipped, "{message}");
        }
    }
}
