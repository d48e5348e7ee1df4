//! What it takes to share a [`Limiter`]'s rates and pauses between processes, as `retry-redis`
//! does.
//!
//! ```
//! use std::time::Duration;
//! use retry_runtime::{Limiter, LimiterConfig, fleet::Callers};
//!
//! let [here, there] = [(); 2].map(|()| Limiter::new("api", LimiterConfig::new()));
//! here.set_share(0.5);
//! here.pause(Duration::from_secs(60));
//! here.usage().pauses.into_iter().for_each(|(callers, length)| there.pause_callers(callers, length));
//! assert!(matches!(there.usage().pauses[..], [(Callers::All, _)]));
//! ```

use std::time::Duration;

use super::Limiter;
use super::gate::NotBefore;
use super::rate::WHOLE;
use crate::engine::key::Key;
use crate::engine::policy::LONGEST;
use crate::engine::time::clock::Moment;

/// Whom a pause holds back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callers {
    /// Every call, as after [`Limiter::pause`].
    All,
    /// The calls without a `limiter_key`.
    WithoutKey,
    /// Those whose `limiter_key` has this hash, which is the same in every process.
    Key(u64),
}

/// What other processes have to allow for. Each figure is that of the key for which it is greatest.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Usage {
    /// What is left of each pause.
    pub pauses: Vec<(Callers, Duration)>,
    /// The time between two attempts at the whole of the shortest `rate`.
    pub turn: Duration,
    /// The time until that rate has paid for the attempts that have started.
    pub owed: Duration,
    /// For each longer `rate` and each `cost_rate`, the share that is used up, and the time until
    /// all of that is free.
    pub occupied: Vec<(f64, Duration)>,
    /// The share that a waiting call needs, if its cost is greater than the present share. Else 0.
    pub needed: f64,
}

impl Limiter {
    /// For a [fleet](crate::fleet): each key gets this share of the rates and the burst. It is
    /// clamped from a millionth to 1, and outlasts [`configure`](Self::configure).
    pub fn set_share(&self, share: f64) {
        let millionths = ((share * f64::from(WHOLE)).round() as u32).clamp(1, WHOLE);
        self.update(true, Moment::LONG_AGO, |state, to_announce| {
            state.set_share(millionths, &mut to_announce.wakers)
        });
    }

    /// How much of the rates has been used, as a time: at 100 a second, 50 attempts are 0.5 s. If
    /// it grows by 0.25 s each second, the busiest key uses a quarter of the rate.
    ///
    /// ```
    /// # use {retry_runtime::{Limiter, LimiterConfig, retrying}, std::time::Duration};
    /// let limiter = Limiter::new("api", LimiterConfig::new().rate(10, Duration::from_secs(1)));
    /// retrying!(limiter = limiter, || Some(()));
    /// assert_eq!(limiter.rate_used(), Duration::from_millis(100));
    /// ```
    #[must_use]
    pub fn rate_used(&self) -> Duration {
        self.update(true, Moment::LONG_AGO, |state, to_announce| {
            let mut most = Duration::ZERO;
            state.each_gate(&mut to_announce.wakers, |gate, _| {
                most = most.max(std::mem::take(&mut gate.pace.used))
            });
            state.totals.rate_used = state.totals.rate_used.saturating_add(most);
            state.totals.rate_used
        })
    }

    /// Whether a call is waiting for the rates or a pause, and not just for a permit. It then wants
    /// a greater share.
    #[must_use]
    pub fn waits_for_rate(&self) -> bool {
        let state = self.lock();
        state
            .gates()
            .any(|(_, gate)| gate.next_with_permit(state.now).is_some())
    }

    /// For a [fleet](crate::fleet): what this process has to tell the others.
    #[must_use]
    pub fn usage(&self) -> Usage {
        self.update(true, Moment::LONG_AGO, |state, _| {
            let (now, config, for_all) = (state.now, &state.config, state.paused_until);
            let turn = config
                .spacing()
                .map_or(Duration::ZERO, |rate| rate.whole().time_for(1.0));
            let mut usage = Usage {
                turn,
                ..Usage::default()
            };
            usage
                .pauses
                .extend((for_all > now).then(|| (Callers::All, for_all.since(now))));
            for (key, gate) in state.gates() {
                let callers = key.map_or(Callers::WithoutKey, |key| Callers::Key(key.hash_value()));
                let ends = gate.pace.paused_until;
                usage
                    .pauses
                    .extend((ends > now.max(for_all)).then(|| (callers, ends.since(now))));
                usage.owed = usage.owed.max(gate.pace.owed(config, now));
                for (index, (share, time)) in gate.quotas.occupied(now).enumerate() {
                    match usage.occupied.get_mut(index) {
                        Some(most) => *most = (share.max(most.0), time.max(most.1)),
                        None => usage.occupied.push((share, time)),
                    }
                }
                let needed = gate
                    .next_with_permit(now)
                    .map(|next| gate.quotas.share_needed(gate.queue.cost_of(next), now));
                usage.needed = usage.needed.max(needed.unwrap_or_default());
            }
            usage
        })
    }

    /// For a [fleet](crate::fleet): takes over a pause of another process. It never shortens one.
    pub fn pause_callers(&self, callers: Callers, length: Duration) {
        let key = match callers {
            Callers::All => return self.pause(length),
            Callers::WithoutKey => None,
            Callers::Key(hash) => Some(Key::with_hash(hash)),
        };
        let length = length.min(LONGEST);
        self.update(true, Moment::LONG_AGO, |state, to_announce| {
            state.gate(key, &mut to_announce.wakers, |gate, cx| {
                to_announce.pause = gate.pace.pause(length, cx.now).then_some(length);
                gate.hand_out(cx);
            });
        });
    }

    /// For a [fleet](crate::fleet): starts no attempt for the first length, and for the second none
    /// that costs more than this process's share. Unlike a pause, it is told to nobody, and
    /// replaces the last such wait even if that was longer.
    pub fn wait_for_turn(&self, all: Duration, large: Duration) {
        self.update(true, Moment::LONG_AGO, |state, to_announce| {
            let [all, large] = [all, large].map(|length| state.now.plus(length.min(LONGEST)));
            state.not_before = NotBefore { all, large };
            state.each_gate(&mut to_announce.wakers, |gate, cx| gate.hand_out(cx));
        });
    }
}
