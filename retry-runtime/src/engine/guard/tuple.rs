//! Makes one guard of several. A call's guards are nested pairs, as in `(A, (B, ()))`.

use std::task::{Context, Poll, Waker, ready};

use super::obstacle::{Interruption, Obstacle, Refusal};
use super::protocol::{Admission, Grace, Guard, Milestone, Overview, WakeUp};
use crate::engine::failure::Failure;
use crate::engine::reading::Reader;
use crate::engine::scope::Inherited;
use crate::engine::time::clock::Moment;

impl Guard for () {
    #[inline(always)]
    fn acts() -> bool {
        false
    }

    fn another(&self) {}
}

/// Implements [`Guard`] by asking each part in turn. Each part is given as two `Option`s, of a
/// reference and of a `&mut`.
///
/// Without `inline(always)`, the optimizer would weigh each pair by all that follow it.
macro_rules! ask_each_part {
    ($this:ident: $($part:expr, $part_mut:expr;)*) => {
        #[inline(always)]
        fn admit(&mut $this, admission: &mut Admission) -> Result<(), Obstacle> {
            $(if let Some(part) = $part_mut { part.admit(admission)?; })*
            Ok(())
        }

        fn turn_back(&mut $this) {
            $(if let Some(part) = $part_mut { part.turn_back(); })*
        }

        fn poll_queue(
            &mut $this,
            waker: &Waker,
            flag: Option<usize>,
            reached: Moment,
        ) -> Result<Option<WakeUp>, Refusal> {
            $(if let Some(part) = $part_mut {
                if let Some(wake_up) = part.poll_queue(waker, flag, reached)? {
                    return Ok(Some(wake_up));
                }
            })*
            Ok(None)
        }

        fn refusal_at_shutdown(&$this) -> Option<Refusal> {
            None$(.or_else(|| $part?.refusal_at_shutdown()))*
        }

        #[inline(always)]
        fn poll_start(&mut $this, cx: &mut Context<'_>) -> Poll<Result<(), Interruption>> {
            $(if let Some(part) = $part_mut { ready!(part.poll_start(cx))?; })*
            Poll::Ready(Ok(()))
        }

        #[inline(always)]
        fn block_start(&mut $this) -> Result<(), Interruption> {
            $(if let Some(part) = $part_mut { part.block_start()?; })*
            Ok(())
        }

        #[inline(always)]
        fn passes_down(&$this) -> bool {
            $(matches!($part, Some(part) if part.passes_down()))||*
        }

        #[inline(always)]
        fn pass_down(&$this, inherited: &mut Inherited) {
            $(if let Some(part) = $part { part.pass_down(inherited); })*
        }

        #[inline(always)]
        fn after_poll(&mut $this, has_ended: bool) -> Result<(), Interruption> {
            $(if let Some(part) = $part_mut { part.after_poll(has_ended)?; })*
            Ok(())
        }

        #[inline(always)]
        fn poll_cutoff(&mut $this, grace: &mut Grace, cx: &mut Context<'_>) -> Poll<Interruption> {
            $(if let Some(part) = $part_mut {
                if let Poll::Ready(interruption) = part.poll_cutoff(grace, cx) {
                    return Poll::Ready(interruption);
                }
            })*
            Poll::Pending
        }

        #[inline(always)]
        fn reach(&mut $this, milestone: Milestone) {
            $(if let Some(part) = $part_mut { part.reach(milestone); })*
        }

        #[inline(always)]
        fn succeeded(&mut $this) {
            $(if let Some(part) = $part_mut { part.succeeded(); })*
        }

        fn failed(&mut $this, failure: &Failure) {
            $(if let Some(part) = $part_mut { part.failed(failure); })*
        }

        fn pay_for_retry(&mut $this, failure: &Failure) -> bool {
            $($part_mut.is_none_or(|part| part.pay_for_retry(failure)))&&*
        }

        fn restart(&mut $this) {
            $(if let Some(part) = $part_mut { part.restart(); })*
        }

        #[inline(always)]
        fn describe<'a>(&'a $this, overview: &mut Overview<'a>) {
            $(if let Some(part) = $part { part.describe(overview); })*
        }
    };
}

impl<First: Guard, Rest: Guard> Guard for (First, Rest) {
    ask_each_part! { self:
        Some(&self.0), Some(&mut self.0);
        Some(&self.1), Some(&mut self.1);
    }

    #[inline(always)]
    fn classes() -> Option<Reader> {
        First::classes().or(Rest::classes())
    }

    #[inline(always)]
    fn acts() -> bool {
        First::acts() || Rest::acts()
    }

    fn another(&self) -> Self {
        (self.0.another(), self.1.another())
    }
}

/// For a guard that a call may or may not have, as with `breaker = config.breaker`.
impl<Part: Guard> Guard for Option<Part> {
    ask_each_part! { self:
        self.as_ref(), self.as_mut();
    }

    fn another(&self) -> Self {
        self.as_ref().map(Part::another)
    }
}

/// For a large guard that few calls of a type have.
impl<Part: Guard> Guard for Box<Part> {
    ask_each_part! { self:
        Some(&**self), Some(&mut **self);
    }

    fn another(&self) -> Self {
        Box::new(Part::another(self))
    }
}
