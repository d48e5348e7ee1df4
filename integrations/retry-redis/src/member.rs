//! One limiter's side of the exchange: what it wants and has seen, and what it does with the
//! answer.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use retry_runtime::Limiter;
use retry_runtime::fleet::Callers;

/// The time between two exchanges with the store.
pub(crate) const TICK: Duration = Duration::from_millis(250);

/// Shares are exchanged as millionths.
const WHOLE: f64 = 1e6;
/// Room to grow, for calls that are refused instead of waiting, and for those that come unevenly.
const HEADROOM: f64 = 1.5;
/// The longest that calls wait for the first exchange.
const JOINING: Duration = Duration::from_secs(1);
/// If no answer comes for this long, a call that costs more than the share stops waiting for a
/// greater one.
const PATIENCE: Duration = Duration::from_secs(2);
/// Each answer has the same pause again, a little late. That must not lengthen it.
const LATENESS: Duration = Duration::from_millis(20);
/// A pause that the store lacks may have ended there, and not yet here. Only one with this much
/// left was lost.
const WORTH_RETELLING: Duration = Duration::from_secs(2);

pub(crate) struct Member {
    limiter: Limiter,
    share: u32,
    /// `None` before the first contact.
    held: Option<u32>,
    last_reading: (Instant, Duration),
    /// The share that it has lately used. It rises at once and falls slowly.
    usage: f64,
    /// The end of the turn that it was given as a newcomer, until it starts an attempt.
    unused_turn: Option<Instant>,
    first_turn: Instant,
    /// Since when a call has needed more than the share.
    needy_since: Option<Instant>,
    /// A pause that ends by then is no news to the fleet.
    known_pauses: HashMap<Callers, Instant>,
    has_warned: bool,
}

pub(crate) struct Report {
    pub(crate) wanted: u32,
    pub(crate) held: Option<u32>,
    pub(crate) turn: Duration,
    pub(crate) owed: Duration,
    pub(crate) occupied: Vec<(u32, Duration)>,
    pub(crate) needed: u32,
    pub(crate) needed_for: Duration,
    /// Each with whether it is news.
    pub(crate) pauses: Vec<(Callers, Duration, bool)>,
}

pub(crate) struct Answer {
    pub(crate) share: u32,
    pub(crate) held: u32,
    pub(crate) first_turn: Duration,
    pub(crate) pauses: Vec<(Callers, Duration)>,
    pub(crate) skipped: u64,
}

impl Member {
    pub(crate) fn new(limiter: Limiter, expected_members: u32) -> Self {
        limiter.set_share(1.0 / f64::from(expected_members));
        limiter.wait_for_turn(JOINING, JOINING);
        Self {
            last_reading: (Instant::now(), limiter.rate_used()),
            limiter,
            share: 0,
            held: None,
            usage: 0.0,
            unused_turn: None,
            first_turn: Instant::now(),
            needy_since: None,
            known_pauses: HashMap::new(),
            has_warned: false,
        }
    }

    pub(crate) fn name(&self) -> &str {
        self.limiter.name()
    }

    /// With no store to ask, there is nothing to wait for.
    pub(crate) fn go_on_alone(&self) {
        if self.held.is_none() {
            self.limiter.wait_for_turn(Duration::ZERO, Duration::ZERO);
        }
    }

    pub(crate) fn report(&mut self, is_leaving: bool) -> Report {
        let (now, used, usage) = (
            Instant::now(),
            self.limiter.rate_used(),
            self.limiter.usage(),
        );
        let (then, used_then) = std::mem::replace(&mut self.last_reading, (now, used));
        let lately = (used - used_then)
            .div_duration_f64((now - then).max(TICK))
            .min(1.0);
        self.usage = lately.max((self.usage + lately) / 2.0);
        self.unused_turn.take_if(|_| used > used_then || is_leaving);
        self.needy_since =
            (usage.needed > 0.0 && !is_leaving).then(|| self.needy_since.unwrap_or(now));
        let occupied = usage
            .occupied
            .iter()
            .map(|(share, _)| *share)
            .fold(0.0, f64::max);
        // A caller in a loop uses exactly its share, however unfair that is. Only its waiting shows
        // that it wants more.
        let wanted = if self.limiter.waits_for_rate() {
            1.0
        } else {
            (self.usage.max(occupied) * HEADROOM).min(1.0)
        };

        // `now` is from before this reading and a known end from after its own, so a pause never
        // seems to have grown.
        self.known_pauses.retain(|_, ends| *ends > now);
        let is_news = |callers, left| {
            self.known_pauses
                .get(&callers)
                .is_none_or(|ends| now + left > *ends)
        };
        let pauses = usage
            .pauses
            .iter()
            .map(|&(callers, left)| (callers, left, is_news(callers, left)));
        Report {
            wanted: (wanted * WHOLE) as u32,
            held: self.held,
            turn: usage.turn,
            owed: usage
                .owed
                .max(self.unused_turn.map_or(Duration::ZERO, |ends| ends - now)),
            occupied: usage
                .occupied
                .iter()
                .map(|(share, time)| ((share * WHOLE) as u32, *time))
                .collect(),
            needed: self
                .needy_since
                .map_or(0, |_| (usage.needed * WHOLE + 1.0).min(WHOLE) as u32),
            needed_for: self.needy_since.map_or(Duration::ZERO, |since| now - since),
            pauses: pauses
                .filter(|(_, left, is_news)| *is_news || *left > WORTH_RETELLING)
                .collect(),
        }
    }

    pub(crate) fn take(&mut self, report: &Report, answer: &Answer) {
        let now = Instant::now();
        self.take_pauses(report, answer);
        if std::mem::replace(&mut self.share, answer.share) != answer.share {
            self.limiter.set_share(f64::from(answer.share) / WHOLE);
        }
        if self.held.replace(answer.held).is_none() {
            self.unused_turn = now.checked_add(answer.first_turn + report.turn);
            self.first_turn = now.checked_add(answer.first_turn).unwrap_or(now);
        }
        self.limiter.wait_for_turn(self.first_turn - now, PATIENCE);
        if answer.skipped > 0 && !std::mem::replace(&mut self.has_warned, true) {
            let message = "skipped entries that are unreadable or of a later format, so the total \
                           may be too high";
            tracing::warn!(
                event = "unreadable_entry",
                limiter = self.name(),
                entries = answer.skipped,
                "{message}"
            );
        }
    }

    fn take_pauses(&mut self, report: &Report, answer: &Answer) {
        let mut told = Vec::from_iter(
            report
                .pauses
                .iter()
                .filter(|(.., is_news)| *is_news)
                .map(|it| (it.0, it.1)),
        );
        if !answer.pauses.is_empty() {
            let own = HashMap::<_, _>::from_iter(self.limiter.usage().pauses);
            let left = |callers| {
                own.get(&callers)
                    .max(own.get(&Callers::All))
                    .copied()
                    .unwrap_or_default()
            };
            for &(callers, length) in answer
                .pauses
                .iter()
                .filter(|(callers, length)| *length > left(*callers) + LATENESS)
            {
                self.limiter.pause_callers(callers, length);
                told.push((callers, length));
            }
        }
        for (callers, length) in told {
            self.known_pauses
                .insert(callers, Instant::now() + length + LATENESS);
        }
    }
}
