use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::current::{self, Entered, Innermost};
use super::{Commit, Inheritance, Inherited, Reports, inherited};
use crate::engine::policy::LONGEST;
use crate::engine::time::clock::{self, Deadline, sooner};
use crate::engine::time::simulation::{self, InSimulation, Simulation};

/// Carries an attempt's context into a task or a thread.
///
/// The calls there are then [inside the attempt](crate::guide::retrying_safely): its deadline and its
/// `nested` reach them, and it hears of their commits. It is not retried while a task or a thread
/// still has its context. They can borrow its limiter's permit for as long as it
/// holds that.
///
/// ```
/// use retry_runtime::{RetryContext, retry};
///
/// #[retry]
/// async fn reserve(order: u32) -> std::io::Result<u32> {
///     Ok(order)
/// }
///
/// #[retry(deadline = "10s")]
/// async fn checkout(order: u32) -> std::io::Result<u32> {
///     tokio::spawn(RetryContext::current().scope(reserve(order))).await?
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// assert_eq!(checkout(7).await.unwrap(), 7);
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct RetryContext {
    inherited: Inherited,
    attempt: Innermost,
    /// `None` outside any attempt.
    reports: Option<Arc<Reports>>,
    /// Keeps the attempt from being repeated until the last clone is dropped.
    _unfinished: Option<Arc<Commit>>,
    simulation: Option<Arc<dyn Simulation>>,
}

impl RetryContext {
    /// That of the attempt which this code runs in, if any. In a test, it also carries the sandbox
    /// or the check.
    pub fn current() -> Self {
        let (attempt, reports) = (Innermost::get(), current::reports());
        if let Some(reports) = &reports {
            reports.change(|contents| contents.has_context = true);
        }
        let unfinished = reports
            .clone()
            .filter(|_| !attempt.is_idempotent)
            .map(Commit::of_task);
        let mut inherited = inherited().with_permits_leased();
        // A caller's `timeout` drops no task.
        inherited.cutoff = None;
        Self {
            inherited,
            attempt,
            reports,
            _unfinished: unfinished.map(Arc::new),
            simulation: simulation::current(),
        }
    }

    /// For the handler of a request, whose attempt is in another process.
    pub(super) fn of_request(inherited: Inherited, reports: Arc<Reports>) -> Self {
        Self {
            inherited,
            attempt: Innermost::OF_HANDLER,
            reports: Some(reports),
            _unfinished: None,
            simulation: simulation::current(),
        }
    }

    /// One that inherits nothing and reports to nobody: for work that is no part of the attempt,
    /// and for the jobs of a pool such as rayon's, whose threads may run them in the middle of
    /// another attempt.
    ///
    /// ```
    /// # use retry_runtime::{RetryContext, retrying};
    /// let inherited = retrying!(deadline = "1s", || Some(RetryContext::detached().run(RetryContext::current)));
    /// assert_eq!(inherited.unwrap().time_left(), None);
    /// ```
    pub fn detached() -> Self {
        Self {
            inherited: Inherited::NOTHING,
            attempt: Innermost::NONE,
            reports: None,
            _unfinished: None,
            simulation: None,
        }
    }

    /// The same, with a deadline this long from now, unless it has an earlier one.
    ///
    /// ```
    /// # use {retry_runtime::RetryContext, std::time::Duration};
    /// let request = RetryContext::current().with_deadline(Duration::from_secs(5));
    /// assert!(request.time_left().unwrap() <= Duration::from_secs(5));
    /// ```
    pub fn with_deadline(&self, limit: Duration) -> Self {
        let mut context = self.clone();
        let deadline = Deadline::new(clock::now(), limit.min(LONGEST));
        context.inherited.deadline = sooner(self.inherited.deadline, Some(deadline));
        context
    }

    /// The time until its deadline, if it has one.
    #[must_use]
    pub fn time_left(&self) -> Option<Duration> {
        self.inherited
            .deadline
            .map(|deadline| deadline.end.since(clock::now()))
    }

    /// Runs `work` in this context, in place of the thread's own.
    ///
    /// ```
    /// # use retry_runtime::{RetryContext, retrying};
    /// let has_deadline = retrying!(deadline = "5s", || {
    ///     let context = RetryContext::current();
    ///     std::thread::spawn(move || context.run(|| RetryContext::current().time_left())).join().ok()
    /// });
    /// assert!(has_deadline.unwrap().is_some());
    /// ```
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> R {
        let _in_simulation = self.simulation.clone().map(InSimulation::enter);
        let _inheritance = Inheritance::new(|inherited| {
            *inherited = self.inherited.clone().with_permits_of(inherited)
        });
        let _entered = Entered::new(self.attempt, self.reports.clone());
        work()
    }

    /// Runs `future` in this context, on whichever threads poll or drop it.
    pub fn scope<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        Scoped {
            future: Some(future),
            context: self.clone(),
        }
    }
}

impl fmt::Debug for RetryContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryContext")
            .field("time_left", &self.time_left())
            .finish_non_exhaustive()
    }
}

pin_project_lite::pin_project! {
    struct Scoped<F> {
        #[pin]
        future: Option<F>,
        context: RetryContext,
    }

    impl<F> PinnedDrop for Scoped<F> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            this.context.run(|| this.future.set(None));
        }
    }
}

impl<F: Future> Future for Scoped<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        let output = ready!(this.context.run(|| {
            let output = ready!(
                this.future
                    .as_mut()
                    .as_pin_mut()
                    .map_or(Poll::Pending, |future| future.poll(cx))
            );
            this.future.set(None);
            Poll::Ready(output)
        }));
        // It is finished, however long its owner keeps it.
        *this.context = RetryContext::detached();
        Poll::Ready(output)
    }
}
