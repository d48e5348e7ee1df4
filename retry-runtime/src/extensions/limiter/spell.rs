//! A time in which a service seems to refuse everything, and the waits between its probes.

use std::time::Duration;

use crate::engine::time::clock::Moment;

/// The wait after a 429, while nothing is known of the quota and no call is short of time.
pub(super) const USUAL_WAIT: Duration = Duration::from_millis(250);
/// The longest wait, unless a hint asks for more.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// `Retry-After` counts whole seconds.
const HINT_ROUNDING: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(super) struct Spell {
    pub(super) since: Moment,
    first_wait: Duration,
    /// The attempts up to this number started before the latest wait, so they are no probes.
    before_wait: u64,
    /// Whether the latest refusal was a 429 or had a hint.
    pub(super) is_asked_for: bool,
    /// The end of the first hint. Hints are rounded up, so later ones often ask for just as long.
    hint_ends: Option<Moment>,
    /// `None` unless every refusal had one. One endpoint's long hint must not pause the others.
    pub(super) shortest_hint: Option<Duration>,
    pub(super) evidence: Evidence,
    pub(super) has_probe_running: bool,
    pub(super) refused_probes: u32,
}

/// How sure it is that the service refuses everyone.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Evidence {
    /// A run of refusals, which one tenant's burst can cause too.
    Run,
    /// A probe was refused as well.
    Probe,
    /// The refusals have gone on for so long that the service's hint is for all callers.
    Certain,
}

impl Spell {
    pub(super) fn new(now: Moment, first_wait: Duration, hint: Option<Duration>) -> Self {
        Self {
            since: now,
            first_wait,
            before_wait: 0,
            is_asked_for: false,
            hint_ends: None,
            shortest_hint: hint,
            evidence: Evidence::Run,
            has_probe_running: false,
            refused_probes: 0,
        }
    }

    pub(super) fn is_probe(&self, number: u64) -> bool {
        number > self.before_wait
    }

    /// Whether accepting an attempt now shows that the hints were not meant for every caller.
    pub(super) fn is_disproved(&self, now: Moment) -> bool {
        self.shortest_hint
            .is_some_and(|hint| hint > now.since(self.since).saturating_add(HINT_ROUNDING))
    }

    /// Begins a wait, when `started` attempts have started, and gives its end.
    pub(super) fn wait(
        &mut self,
        now: Moment,
        started: u64,
        is_rate_limit: bool,
        hint: Option<Duration>,
    ) -> Moment {
        self.before_wait = started;
        self.has_probe_running = false;
        self.is_asked_for = is_rate_limit || hint.is_some();
        self.shortest_hint = self.shortest_hint.min(hint);
        self.hint_ends = self
            .hint_ends
            .filter(|end| *end > now)
            .or(hint.map(|hint| now.plus(hint)));
        let first_end = self.since.plus(self.first_wait);
        let end = if now < first_end {
            first_end
        } else {
            // A long first wait was a good guess, so the second is shorter. From there they double.
            let second_wait = self.first_wait.min(USUAL_WAIT).max(self.first_wait / 2);
            now.plus(
                now.since(first_end)
                    .saturating_add(second_wait)
                    .min(LONGEST_WAIT),
            )
        };
        self.hint_ends.map_or(end, |hint_ends| end.min(hint_ends))
    }
}
