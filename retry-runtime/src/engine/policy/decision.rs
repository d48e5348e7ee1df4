use core::time::Duration;

use super::Schedule;
use super::{Policy, Reason};
use crate::engine::span::Span;

/// What bounds a retry, apart from the policy.
#[derive(Clone, Copy, Default)]
pub(crate) struct Limits {
    pub(crate) time_left: Span,
    /// The call is a poll, and the deadline is its own, so it looks once more when that has come.
    pub(crate) looks_at_deadline: bool,
    /// `InDoubt`, `Committed` or `NotRepeatable`, if the attempt may not be repeated.
    pub(crate) objection: Option<Reason>,
    pub(crate) was_last: bool,
    /// Retrying is another layer's job.
    pub(crate) is_nested: bool,
    pub(crate) breaker_is_open: bool,
    /// A limiter spreads the calls that come back after a hint, and one that came late would lose
    /// its turn.
    pub(crate) has_queue: bool,
    /// The option `long_hint`, if it is written.
    pub(crate) clamps_long_hint: Option<bool>,
    /// The attempt progressed, or ran for `reset_after`.
    pub(crate) starts_over: bool,
    /// They count towards `max`, but lengthen no wait.
    pub(crate) hedges: u32,
    /// The attempt was no failure, so the next one does not count towards `max`, though its wait
    /// grows.
    pub(crate) is_uncounted: bool,
}

impl Limits {
    /// What rules out another attempt, however soon it came. A hedge asks this too.
    #[inline]
    pub(crate) fn reason_to_stop(
        &self,
        policy: &Policy,
        schedule: Option<&Schedule>,
    ) -> Result<(), Reason> {
        let used = schedule
            .map_or(0, Schedule::counted_retries)
            .saturating_add(self.hedges);
        let is_used_up = used >= policy.max && !policy.is_forever() && !self.is_uncounted;
        self.objection.map_or(Ok(()), Err)?;
        stop_if(self.was_last || is_used_up, Reason::Exhausted)?;
        stop_if(self.is_nested, Reason::Nested)?;
        stop_if(
            self.breaker_is_open && !policy.is_forever(),
            Reason::BreakerOpen,
        )
    }
}

fn stop_if(condition: bool, reason: Reason) -> Result<(), Reason> {
    if condition { Err(reason) } else { Ok(()) }
}

/// The reasons to stop that need neither the policy nor the clock. They come before all others.
#[inline]
pub(crate) fn rule_out(is_retryable: bool, objection: Option<Reason>) -> Result<(), Reason> {
    // An effect matters more to the caller than what kind of error followed it.
    objection
        .filter(|reason| *reason != Reason::NotRepeatable)
        .map_or(Ok(()), Err)?;
    stop_if(!is_retryable, Reason::Permanent)
}

/// The function's own waits, by the number of the retry.
pub(crate) type OwnBackoff<'a> = Option<&'a mut dyn FnMut(u32) -> Duration>;

/// The wait before the next attempt, or the first reason for there to be none. It is for a retry
/// that has not been [ruled out](rule_out).
///
/// `schedule` is all that a call remembers. It starts as `None`, and `seed` is only asked for once
/// a wait needs a random number.
#[inline(always)]
pub(crate) fn decide(
    schedule: &mut Option<Schedule>,
    policy: &Policy,
    hint: Option<Span>,
    limits: &Limits,
    own_backoff: OwnBackoff<'_>,
    seed: &dyn Fn() -> u64,
) -> Result<Span, Reason> {
    if let Some(schedule) = schedule.as_mut().filter(|_| limits.starts_over) {
        schedule.start_over();
    }

    limits.reason_to_stop(policy, schedule.as_ref())?;
    let hint = match hint {
        Some(hint) if hint > policy.longest_hint() => {
            stop_if(
                !limits.clamps_long_hint.unwrap_or(policy.is_forever()),
                Reason::HintTooLong,
            )?;
            Some(policy.longest_hint())
        }
        hint => hint,
    };

    let schedule = schedule.get_or_insert_default();
    if limits.is_uncounted {
        schedule.leave_next_uncounted();
    }
    let own_wait = own_backoff.and_then(|backoff| schedule.own_wait(policy, backoff));
    let fixed = policy.with_fixed_wait(own_wait);
    let backoff = schedule.next(fixed.as_ref().unwrap_or(policy), seed);
    let backoff = if limits.looks_at_deadline {
        backoff.min(limits.time_left)
    } else {
        backoff
    };
    let shortest = hint.map_or(backoff, |hint| hint.max(backoff));
    stop_if(
        limits.time_left == Span::ZERO || shortest > limits.time_left,
        Reason::Deadline,
    )?;

    let Some(hint) = hint.filter(|_| !limits.has_queue) else {
        return Ok(shortest);
    };
    let room = limits.time_left.minus(shortest);
    Ok(shortest.plus(schedule.hint_jitter(policy, hint, shortest, room, seed)))
}
