//! What all the attempts of one call share in a limiter.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::borrow::Cow;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::gate::{Context, Gate};
use super::gates::Gates;
use super::handle::{Announcements, Limiter};
use crate::engine::attempt::CostMeter;
use crate::engine::key::Key;
use crate::engine::scope;
use crate::engine::site::Site;
use crate::engine::time::clock::Moment;

/// In [`Charge::real_cost`]: the body has not corrected the cost.
const NOT_SET: u64 = u64::MAX;

/// It lies beside its call, so that a body can correct its cost while the call runs that body.
pub struct KeyedLimiter {
    pub(super) limiter: Cow<'static, Limiter>,
    pub(super) key: Option<Key>,
    pub(super) cost: u64,
    pub(super) is_logged: bool,
    /// The call's place in the queue, which it keeps for its retries. It is 0 until it first asks.
    pub(super) age: AtomicU64,
    /// Those of the running attempt and of its hedge.
    charges: [Charge; 2],
}

/// What the quotas have counted for one attempt.
#[derive(Default)]
struct Charge {
    /// In nanoseconds. It is 0 if nothing was counted.
    time: AtomicU64,
    real_cost: AtomicU64,
}

impl KeyedLimiter {
    #[inline]
    pub fn new(limiter: Cow<'static, Limiter>, key: Option<Key>, cost: u64, site: &Site) -> Self {
        let (age, charges) = Default::default();
        Self {
            limiter: limiter.stand_in().map_or(limiter, Cow::Owned),
            key,
            cost,
            is_logged: site.is_logged,
            age,
            charges,
        }
    }

    #[inline]
    pub fn meter(&self) -> &dyn CostMeter {
        self
    }

    pub(super) fn name(&self) -> &Arc<str> {
        &self.limiter.0.name
    }

    /// Tells the gate of this key from all others, for the calls that may borrow a permit.
    #[inline]
    pub(super) fn gate_id(&self) -> scope::Gate {
        (NonNull::from(&*self.limiter.0).addr(), self.key)
    }

    /// Changes the limiter, whose time is then at least `reached`.
    pub(super) fn update<R>(
        &self,
        reached: Moment,
        change: impl FnOnce(&mut Gates, &mut Announcements) -> R,
    ) -> R {
        self.limiter.update(self.is_logged, reached, change)
    }

    pub(super) fn update_gate<R>(
        &self,
        change: impl FnOnce(&mut Gate, &mut Context<'_>) -> R,
    ) -> R {
        self.update(Moment::LONG_AGO, |gates, to_announce| {
            gates.gate(self.key, &mut to_announce.wakers, change)
        })
    }

    /// An attempt has started. `time` is `None` if no quota has counted it.
    #[inline]
    pub(super) fn note_charge(&self, is_hedge: bool, time: Option<Moment>) {
        let charge = &self.charges[usize::from(is_hedge)];
        charge.time.store(time.map_or(0, Moment::nanos), Relaxed);
        charge.real_cost.store(NOT_SET, Relaxed);
    }

    /// For an attempt that the service turned away. A cost that the body has set stands.
    pub(super) fn refund(&self, is_hedge: bool) {
        if self.charges[usize::from(is_hedge)].real_cost.load(Relaxed) == NOT_SET {
            self.set_cost(is_hedge, 0);
        }
    }
}

impl CostMeter for KeyedLimiter {
    fn set_cost(&self, is_hedge: bool, cost: u64) {
        let charge = &self.charges[usize::from(is_hedge)];
        let time = charge.time.load(Relaxed);
        if time == 0 {
            return;
        }
        self.update_gate(|gate, cx| {
            let old = charge.real_cost.swap(cost.min(NOT_SET - 1), Relaxed);
            let old = if old == NOT_SET { self.cost } else { old };
            gate.quotas
                .correct_cost(Moment::from_nanos(time), old, cost, cx.now);
            gate.hand_out(cx);
        });
    }
}
