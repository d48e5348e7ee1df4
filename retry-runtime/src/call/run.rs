//! One attempt as it runs: its scope, its timeout, and chaos.

use std::error::Error;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

#[cfg(feature = "chaos")]
use super::faults::Faults;
use super::guarded::Guarded;
use super::notes::Notes;
use super::{Call, Options};
use crate::scope::{Holds, Inheritance, Scope};
use crate::error::{InjectedFault, TimedOut};

/// What took the place of an attempt's own result. Make the function's error of it, and settle that.
#[derive(Debug)]
#[non_exhaustive]
pub enum Interruption {
    /// The timeout cut it off.
    TimedOut(TimedOut),
    /// Chaos struck. Its body may have run, as after a lost reply.
    Injected(InjectedFault),
}

impl Interruption {
    /// The [`TimedOut`], or the error that was injected.
    #[must_use]
    pub fn into_error(self) -> Box<dyn Error + Send + Sync> {
        match self {
            Self::TimedOut(timed_out) => timed_out.into(),
            Self::Injected(InjectedFault::Io(error)) => error.into(),
            Self::Injected(InjectedFault::Http(error)) => error.into(),
        }
    }
}

/// An attempt, from its admission until it is settled. `guarded` holds one [`Guarded`] if the call has options.
pub(super) struct Running<G: ?Sized> {
    record: Seldom<Box<Record>>,
    pub(super) guarded: G,
}

pub(super) type AnyRunning<'options> = Running<[Guarded<'options>]>;

/// What has happened to an attempt, if anything has.
#[derive(Default)]
struct Record {
    holds: Vec<Arc<Holds>>,
    #[cfg(feature = "chaos")]
    faults: Option<Faults>,
}

impl<G> Running<G> {
    #[inline]
    pub(super) fn new(guarded: G) -> Self {
        Self { record: Seldom::none(), guarded }
    }
}

impl<'options> AnyRunning<'options> {
    pub(super) fn options(&self) -> Option<&'options Options> {
        self.guarded.first().map(|guarded| guarded.options)
    }

    pub(super) fn is_cut_off(&self) -> bool {
        self.guarded.iter().any(|guarded| guarded.timed_out.is_some())
    }

    pub(super) fn notes(&self) -> Option<&'options Notes> {
        self.options().map(|options| &options.notes)
    }

    pub(super) fn add_holds(&mut self, holds: Arc<Holds>) {
        self.record.get_or_insert_default().holds.push(holds);
    }

    /// Fills in the slot, which is cheaper than a move.
    fn pass_down(&self, scope: &Scope, slot: &mut Seldom<Inheritance>) {
        let inheritance = Inheritance::new(|inherited| {
            if let Some(record) = &*self.record {
                record.holds.iter().for_each(|holds| inherited.add_holds(holds.clone()));
            }
            if let Some(guarded) = self.guarded.first() {
                guarded.add_to(inherited, scope.classes);
            }
        });
        slot.0 = ManuallyDrop::new(Some(inheritance));
    }

    /// Gives up its permits, and makes room for the next attempt.
    pub(super) fn clear(&mut self) {
        self.record.clear();
        #[cfg(feature = "chaos")]
        self.notes().into_iter().for_each(|notes| notes.plan_fault(None));
        self.guarded.iter_mut().for_each(|guarded| *guarded = Guarded::new(guarded.options));
    }

    /// Runs the attempt, or one poll of it, in its scope.
    #[inline(always)]
    fn within<R>(&mut self, scope: &mut Scope, work: impl FnOnce() -> R) -> R {
        let mut inheritance = Seldom::none();
        if self.record.is_some() || self.guarded.first().is_some_and(Guarded::passes_down) {
            self.pass_down(scope, &mut inheritance);
        }
        scope.run(work)
    }

    #[inline(always)]
    pub(super) fn run_blocking<R>(&mut self, scope: &mut Scope, body: impl FnOnce() -> R) -> Result<R, Interruption> {
        #[cfg(feature = "chaos")]
        if let Some(fault) = self.faults().and_then(Faults::block_before_body) {
            return Err(Interruption::Injected(fault));
        }
        let result = self.within(scope, body);
        #[cfg(feature = "chaos")]
        if let Some(fault) = self.fault_after_body(true) {
            return Err(Interruption::Injected(fault));
        }
        Ok(result)
    }

    #[inline(always)]
    pub(super) fn poll<F: Future>(
        &mut self,
        scope: &mut Scope,
        mut body: Pin<&mut Option<F>>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<F::Output, Interruption>> {
        if let (Poll::Ready(()), Some(running)) = (self.poll_faults(cx)?, body.as_mut().as_pin_mut()) {
            let polled = self.within(scope, || running.poll(cx));
            #[cfg(feature = "chaos")]
            if let Some(fault) = self.fault_after_body(polled.is_ready()) {
                self.drop_body(scope, &mut move || body.set(None));
                return Poll::Ready(Err(Interruption::Injected(fault)));
            }
            if let Poll::Ready(result) = polled {
                return Poll::Ready(Ok(result));
            }
        }
        let timed_out = ready!(self.guarded.first_mut().map_or(Poll::Pending, |guarded| guarded.poll_timeout(cx)));
        self.drop_body(scope, &mut move || body.set(None));
        Poll::Ready(Err(Interruption::TimedOut(timed_out)))
    }

    /// Cuts the attempt off. That happens in its scope, where the calls inside report that they were dropped.
    #[cold]
    pub(super) fn drop_body(&mut self, scope: &mut Scope, drop_body: &mut dyn FnMut()) {
        self.within(scope, drop_body);
        scope.note_unclear_failure();
    }

    #[cfg(feature = "chaos")]
    pub(super) fn add_faults(&mut self, strike: crate::chaos::strike::Strike) {
        self.record.get_or_insert_default().faults = Some(Faults::new(strike, self.notes()));
    }

    #[cfg(feature = "chaos")]
    #[inline]
    fn faults(&mut self) -> Option<&mut Faults> {
        self.record.as_mut()?.faults.as_mut()
    }

    #[cfg(feature = "chaos")]
    #[inline]
    pub(super) fn fault_after_body(&mut self, has_ended: bool) -> Option<InjectedFault> {
        let notes = self.notes();
        self.faults()?.after_body(has_ended, notes)
    }

    #[cfg_attr(not(feature = "chaos"), expect(unused_variables))]
    #[inline]
    fn poll_faults(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Interruption>> {
        #[cfg(feature = "chaos")]
        if let Some(fault) = ready!(self.faults().map_or(Poll::Ready(None), |faults| faults.poll_before_body(cx))) {
            return Poll::Ready(Err(Interruption::Injected(fault)));
        }
        Poll::Ready(Ok(()))
    }
}

/// An `Option` that is mostly `None`. The optimizer would call the destructor of a plain one even then.
struct Seldom<T>(ManuallyDrop<Option<T>>);

impl<T> Seldom<T> {
    #[inline(always)]
    fn none() -> Self {
        Self(ManuallyDrop::new(None))
    }

    #[inline(never)]
    fn clear(&mut self) {
        **self = None;
    }
}

impl<T> Deref for Seldom<T> {
    type Target = Option<T>;

    #[inline(always)]
    fn deref(&self) -> &Option<T> {
        &self.0
    }
}

impl<T> DerefMut for Seldom<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Option<T> {
        &mut self.0
    }
}

impl<T> Drop for Seldom<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_some() {
            self.clear();
        }
    }
}

/// A [`Call`], whose const parameter `pin_project!` cannot take.
pub(super) trait Runs {
    fn poll_body<F: Future>(&mut self, body: Pin<&mut Option<F>>, cx: &mut Context<'_>) -> Poll<Ran<F>>;
    fn cancel_body<F>(&mut self, body: Pin<&mut Option<F>>);
    fn drop_in_scope<F>(&mut self, body: Pin<&mut Option<F>>);
}

type Ran<F> = Result<<F as Future>::Output, Interruption>;

impl<const GUARDED: usize> Runs for Call<'_, GUARDED> {
    #[inline(always)]
    fn poll_body<F: Future>(&mut self, body: Pin<&mut Option<F>>, cx: &mut Context<'_>) -> Poll<Ran<F>> {
        self.state.is_suspended = false;
        let running: &mut AnyRunning<'_> = &mut self.running;
        let mut polled = running.poll(&mut self.state.scope, body, cx);
        match &mut polled {
            Poll::Pending => self.state.is_suspended = true,
            Poll::Ready(Err(interruption)) => self.state.name_last_failure(interruption),
            Poll::Ready(Ok(_)) => {}
        }
        polled
    }

    #[inline(always)]
    fn cancel_body<F>(&mut self, body: Pin<&mut Option<F>>) {
        if self.state.is_suspended {
            let (running, mut body): (&mut AnyRunning<'_>, _) = (&mut self.running, body);
            running.drop_body(&mut self.state.scope, &mut move || body.set(None));
        }
    }

    fn drop_in_scope<F>(&mut self, mut body: Pin<&mut Option<F>>) {
        let running: &mut AnyRunning<'_> = &mut self.running;
        running.within(&mut self.state.scope, move || body.set(None));
    }
}

pin_project_lite::pin_project! {
    pub(super) struct Run<'call, C: Runs, F> {
        #[pin]
        pub(super) body: Option<F>,
        pub(super) call: &'call mut C,
    }

    impl<C: Runs, F> PinnedDrop for Run<'_, C, F> {
        fn drop(this: Pin<&mut Self>) {
            let this = this.project();
            this.call.cancel_body(this.body);
        }
    }
}

impl<C: Runs, F> Run<'_, C, F> {
    #[inline]
    pub(super) fn call(self: Pin<&mut Self>) -> &mut C {
        self.project().call
    }

    /// For a source that has ended or broken, and may still hold calls that are under way.
    pub(super) fn drop_body_in_scope(self: Pin<&mut Self>) {
        let this = self.project();
        this.call.drop_in_scope(this.body);
    }
}

impl<C: Runs, F: Future> Future for Run<'_, C, F> {
    type Output = Ran<F>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Ran<F>> {
        let this = self.project();
        this.call.poll_body(this.body, cx)
    }
}
