//! One commit, from its start to its end.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::current::{self, Innermost};
use super::ledger::Effect;
use super::reports::Reports;
use crate::engine::error::clients::destination::Destination;
use crate::engine::reading::Reader;

/// A commit that is running, from [`Attempt::committing`](crate::Attempt::committing). Its owner
/// ends it.
///
/// It can be moved to another thread. If it is dropped instead, the commit is done once the attempt
/// succeeds or calls [`progressed`](crate::Attempt::progressed), and in doubt if the attempt fails
/// first.
///
/// ```
/// use std::io::{self, ErrorKind};
///
/// #[retry_runtime::retry(base = "1ms", attempt = attempt, keep(replies))]
/// fn pay(replies: &mut Vec<io::Result<()>>) -> io::Result<()> {
///     let commit = attempt.committing();
///     let reply = replies.remove(0);
///     match &reply {
///         Ok(()) => commit.done(),
///         Err(error) => commit.failed(error),
///     }
///     reply
/// }
///
/// // The conflict is retried, and the lost reply is not.
/// let mut replies = vec![Err(ErrorKind::Deadlock.into()), Err(ErrorKind::ConnectionReset.into()), Ok(())];
/// assert_eq!(pay(&mut replies).unwrap_err().kind(), ErrorKind::ConnectionReset);
/// ```
#[must_use = "a commit that nobody ends is in doubt after any error, even a conflict; write \
              `commit!(…)` around the step instead, or end this with `done()` or `failed(&error)`"]
pub struct Commit {
    /// `None` once it has ended, and if nobody counts it.
    reports: Option<Arc<Reports>>,
    kind: Kind,
    classes: Option<Reader>,
    pub(crate) stands_for: Work,
    pub(crate) destination: Destination,
}

/// What a commit stands for, which decides which errors leave it without effect.
#[derive(Clone, Copy)]
pub(crate) enum Work {
    Request,
    /// The COMMIT of a transaction, whose connection was open.
    Transaction,
    /// The statements of a transaction that turns out to have ended early.
    LooseStatements,
}

/// What has begun the commit, which decides what dropping it means.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The step of a `commit!`, which is in doubt if it is dropped.
    Step,
    /// The body's `committing()`, which the attempt's outcome ends if it is dropped.
    Own,
    /// A task that holds the attempt's context. It reports its commits itself, so its end has no
    /// effect.
    Task,
}

impl Commit {
    fn begin(reports: Option<Arc<Reports>>, kind: Kind, classes: Option<Reader>) -> Self {
        if let Some(reports) = &reports {
            reports.change(|contents| contents.ledger.begin());
            if kind == Kind::Own {
                reports.own_commits().fetch_add(1, Relaxed);
            }
        }
        Self {
            reports,
            kind,
            classes,
            stands_for: Work::Request,
            destination: Destination::default(),
        }
    }

    pub(crate) fn of_step() -> Self {
        Self::begin(current::reports(), Kind::Step, Innermost::get().classes)
    }

    /// With no `reports`, the function is idempotent, and its own commit stops no retry.
    pub(crate) fn of_attempt(reports: Option<Arc<Reports>>, classes: Option<Reader>) -> Self {
        Self::begin(reports, Kind::Own, classes)
    }

    pub(super) fn of_task(reports: Arc<Reports>) -> Self {
        Self::begin(Some(reports), Kind::Task, None)
    }

    /// It has taken effect. No call repeats the attempt, until that says that it has progressed.
    pub fn done(self) {
        self.end(Effect::Done);
    }

    /// It has certainly not taken effect, so the attempt may be repeated.
    pub fn refused(self) {
        self.end(Effect::None);
    }

    /// It may or may not have taken effect. No call repeats the attempt.
    pub fn in_doubt(self) {
        self.end(Effect::InDoubt);
    }

    /// Those of the call that it is a commit of.
    pub(crate) fn classes(&self) -> Option<Reader> {
        self.classes
    }

    fn end(mut self, effect: Effect) {
        if let Some(reports) = self.take_reports() {
            reports.change(|contents| contents.ledger.end(effect));
        }
    }

    fn take_reports(&mut self) -> Option<Arc<Reports>> {
        let reports = self.reports.take()?;
        if self.kind == Kind::Own {
            reports.own_commits().fetch_sub(1, Relaxed);
        }
        Some(reports)
    }
}

impl Drop for Commit {
    fn drop(&mut self) {
        let Some(reports) = self.take_reports() else {
            return;
        };
        if self.kind == Kind::Own
            && reports
                .change_unless_ended(|contents| contents.ledger.leave_unended())
                .is_ok()
        {
            return;
        }
        let effect = if self.kind == Kind::Task {
            Effect::None
        } else {
            Effect::InDoubt
        };
        reports.change(|contents| contents.ledger.end(effect));
    }
}

impl fmt::Debug for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Commit").finish_non_exhaustive()
    }
}
