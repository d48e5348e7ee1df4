//! The part of a call that is inlined into every function.
//!
//! A first-try success only finds that its [`State`] is idle. Everything else is one cold call with few arguments, since
//! the optimizer would hoist the set-up of a larger one out of the loop and into the path of every success.

use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::judge::Setback;
use super::outcome::{Evidence, Lesson};
use super::state::State;
use super::{Attempt, AttemptNotes, Judged, Options, RetryInfo, Rules, RunningAttempt, Site};
use crate::classify::filter::UNFILTERED;
use crate::classify::report::{Report, Reporter};
use crate::engine::Reason;
use crate::errors::CircuitOpen;
use crate::platform::clock::sooner;
use crate::platform::nesting::{self, InnerCalls};
use crate::platform::switches;

/// The site comes with each question, as a constant that costs nothing until a cold call needs it. So does the running
/// attempt, which is `None` in a function without [`Options`].
pub struct Call {
    /// Dropped by hand, or its destructor would be part of every annotated function.
    pub(super) state: ManuallyDrop<State>,
}

impl Call {
    #[inline(always)]
    #[expect(clippy::new_without_default)]
    pub fn new() -> Self {
        Self { state: ManuallyDrop::new(State::idle()) }
    }

    /// Apart from `new`, so that the call is set up where it stays instead of being copied there.
    #[inline(always)]
    pub fn begin(&mut self, site: &'static Site) {
        if switches::any_on() {
            self.begin_if_watched(site);
        }
    }

    #[cold]
    #[inline(never)]
    fn begin_if_watched(&mut self, site: &'static Site) {
        if switches::watched() {
            self.state.start(site);
        }
    }

    /// Asks the guards to admit an attempt. A refusal ends the call, unless it [`is_waiting`](Self::is_waiting).
    #[inline(always)]
    pub fn admit(&mut self, site: &'static Site, attempt: &mut RunningAttempt<'_>) -> Option<CircuitOpen> {
        let refusal = attempt.admit(self.info().attempt == 1).err()?;
        cold(|| self.state.refused(site, attempt, &refusal));
        Some(refusal)
    }

    #[inline(always)]
    pub fn is_waiting(&self) -> bool {
        !self.state.is_idle()
    }

    /// Wraps the future of an attempt. The wait that a failure has set comes first, unless that was awaited apart.
    #[inline(always)]
    pub fn run<F: Future>(&mut self, attempt: F) -> Run<'_, F> {
        Run { attempt, state: &mut self.state }
    }

    #[inline(always)]
    pub fn succeeded(&mut self, attempt: &mut RunningAttempt<'_>) {
        attempt.end(Lesson::SUCCESS);
        self.end_in_success(Some(attempt.options));
    }

    /// The same for a function with no options.
    #[inline(always)]
    pub fn succeeded_plainly(&mut self) {
        self.end_in_success(None);
    }

    #[inline(always)]
    fn end_in_success(&mut self, options: Option<&Options>) {
        if !self.state.is_idle() {
            self.state.end(Reason::Success, options);
            self.note_ended();
        }
    }

    /// Takes an attempt's error. If that ends the call, it says whether in a way that `fallback` covers.
    #[inline(always)]
    pub fn failed<E>(
        &mut self,
        site: &'static Site,
        attempt: Option<&mut RunningAttempt<'_>>,
        error: Reporter<'_, E>,
        mut rules: impl Rules,
    ) -> Option<bool> {
        let gave_up = {
            let state = &mut self.state;
            cold(move || state.failed(site, attempt, Setback::Error(&error.read()), rules.parts()).err().map(give_up))?
        };
        self.note_ended();
        Some(gave_up)
    }

    /// The same for a function with no options or filter, in fewer tokens to compile.
    #[inline(always)]
    pub fn failed_plainly<E>(&mut self, site: &'static Site, error: Reporter<'_, E>) -> Option<bool> {
        self.failed(site, None, error, UNFILTERED)
    }

    /// Takes note of a value that `until` rejected. Returns whether the call is over.
    #[cold]
    pub fn unsatisfied(
        &mut self,
        site: &'static Site,
        attempt: Option<&mut RunningAttempt<'_>>,
        mut rules: impl Rules,
    ) -> bool {
        self.state.failed(site, attempt, Setback::NotYet, rules.parts()).is_err()
    }

    /// The same for one that `retry_ok` rejected.
    #[cold]
    pub fn bad_value(
        &mut self,
        site: &'static Site,
        attempt: Option<&mut RunningAttempt<'_>>,
        mut rules: impl Rules,
    ) -> bool {
        self.state.failed(site, attempt, Setback::BadValue, rules.parts()).map_err(give_up).is_err()
    }

    /// After a cold call has ended the call: a store that the optimizer can see saves the destructor's test.
    #[inline(always)]
    fn note_ended(&mut self) {
        debug_assert!(self.state.is_idle());
        self.state = ManuallyDrop::new(State::idle());
    }

    #[inline]
    pub fn info(&self) -> RetryInfo {
        self.state.retry_info()
    }

    #[inline]
    pub fn attempt<'call>(&self, options: &Options, notes: &'call AttemptNotes) -> Attempt<'call> {
        let deadline = sooner(options.deadline, nesting::enclosing().deadline);
        Attempt { number: self.info().attempt, deadline: deadline.map(|deadline| deadline.end), notes }
    }

    /// Comes between the end of an attempt and the report of its result.
    #[inline]
    pub fn read_notes(&mut self, notes: &AttemptNotes) {
        self.state.flags().was_committing = notes.take_committing();
        self.state.flags().was_last = notes.is_last();
    }

    /// Says whether the attempt failed before any commit, so that `restore` acts.
    pub fn needs_undoing(&mut self, (judged, error): (Judged, Option<Report<'_>>)) -> (Judged, bool) {
        let chain = error.and_then(|error| error.chain);
        let is_conflict = judged.filter().is_some_and(|filter| Evidence::new(filter, chain, false).is_conflict);
        (judged, !judged.is_accepted() && (is_conflict || !self.state.flags().was_committing))
    }

    pub fn make_last(&mut self) {
        self.state.flags().was_last = true;
    }

    #[cfg(feature = "chaos")]
    #[inline]
    pub(crate) fn note_injection(&mut self, injected: bool) {
        self.state.flags().injected = injected;
    }
}

impl Drop for Call {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.state.is_idle() {
            self.state.abandon();
        }
    }
}

#[cold]
#[inline(never)]
fn cold<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Whether a call that an error ended for this reason gave up on it. If so, the attempt around it is told.
fn give_up(reason: Reason) -> bool {
    let gave_up = reason.is_giving_up();
    nesting::tell_enclosing(InnerCalls { gave_up, ..InnerCalls::default() });
    gave_up
}

pin_project_lite::pin_project! {
    pub struct Run<'a, F> {
        #[pin]
        attempt: F,
        state: &'a mut State,
    }
}

impl<F: Future> Future for Run<'_, F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.state.track_suspension(|state| {
            if matches!(state, State::Retrying(..)) {
                ready!(state.poll_wait_if_due(cx));
            }
            this.attempt.poll(cx)
        })
    }
}
