use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use crate::engine::events::Event;
use crate::engine::sync::lock;
use crate::engine::time::clock::Moment;
use crate::engine::time::simulation::{InSimulation, Simulation};
use crate::extensions::testing::recording::Recording;
use crate::extensions::testing::sandbox::environment::Environment;

/// Gives this thread, until it is dropped, a virtual clock, seeded jitter, and its own breakers,
/// budgets, limiters, overrides and faults.
///
/// Waits take no real time and move the clock. Async waits on one thread overlap: if two tasks wait
/// 1 s and 3 s, the first wakes at 1 s and the second at 3 s. A `timeout` fires when this clock
/// reaches it, or else when the executor's own timer does.
///
/// ```
/// use retry_runtime::{Breaker, BreakerState, testing::Sandbox};
///
/// let sandbox = Sandbox::enter();
/// Breaker::named("db").force_open();
/// drop(sandbox);
/// assert_eq!(Breaker::named("db").state(), BreakerState::Closed);
/// ```
#[must_use = "the sandbox ends when this is dropped"]
pub struct Sandbox {
    environment: Arc<Environment>,
    _inside: InSimulation,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Sandbox {
    /// Enters a new sandbox whose jitter and fault rates follow from the seed 0. Its idempotency
    /// keys stay random.
    ///
    /// ```
    /// let sandbox = retry_runtime::testing::Sandbox::enter();
    /// assert!(sandbox.elapsed().is_zero());
    /// ```
    pub fn enter() -> Self {
        SandboxHandle(Arc::new(Environment::new(None, false))).enter()
    }

    /// Enters a new sandbox whose jitter, fault rates and idempotency keys follow from `seed`.
    ///
    /// ```
    /// # use retry_runtime::{Policy, testing::Sandbox};
    /// let first_wait = |seed| {
    ///     let _sandbox = Sandbox::with_seed(seed);
    ///     Policy::new().waits().next()
    /// };
    /// assert_eq!(first_wait(7), first_wait(7));
    /// ```
    pub fn with_seed(seed: u64) -> Self {
        SandboxHandle(Arc::new(Environment::new(Some(seed), false))).enter()
    }

    /// Enters a new sandbox, with the seed 0, that leaves time to the executor. It is for tests in
    /// which bodies sleep or time out on tokio's paused clock, which the waits then share.
    ///
    /// Make it inside the runtime; other threads that enter it then read that runtime's clock too.
    /// A blocking wait really sleeps, and does not move a paused clock.
    /// [`advance`](Self::advance) adds to that clock's reading: it ages deadlines, cooldowns
    /// and windows, but wakes no timer. `tokio::time::advance` does both.
    ///
    /// ```
    /// # use {retry_runtime::{retry, testing::Sandbox}, std::time::Duration};
    /// #[retry(max = 1, base = "1m", jitter = "none")]
    /// async fn find() -> Option<u8> {
    ///     tokio::time::sleep(Duration::from_secs(5)).await;
    ///     None
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
    /// let sandbox = Sandbox::with_executor_clock();
    /// find().await;
    /// assert_eq!((sandbox.waits().len(), sandbox.elapsed().as_secs()), (1, 70));
    /// # }
    /// ```
    pub fn with_executor_clock() -> Self {
        SandboxHandle(Arc::new(Environment::new(None, true))).enter()
    }

    /// Every wait between attempts so far, in order.
    ///
    /// ```
    /// # use {retry_runtime::{retry, testing::Sandbox}, std::time::Duration};
    /// #[retry(max = 2, base = "1s", jitter = "none")]
    /// fn find() -> Option<u8> {
    ///     None
    /// }
    ///
    /// let sandbox = Sandbox::enter();
    /// find();
    /// assert_eq!(sandbox.waits(), [1, 2].map(Duration::from_secs));
    /// ```
    #[must_use]
    pub fn waits(&self) -> Vec<Duration> {
        lock(&Recording::of(&*self.environment).waits).clone()
    }

    /// The events so far, oldest first. It keeps the latest 10,000.
    ///
    /// ```
    /// # use retry_runtime::{events::{Event, Reason}, retry, testing::Sandbox};
    /// #[retry(max = 1)]
    /// fn find() -> Option<u8> {
    ///     None
    /// }
    ///
    /// let sandbox = Sandbox::enter();
    /// find();
    /// assert!(matches!(sandbox.events()[..], [Event::Retry { .. }, Event::End { reason: Reason::Exhausted, .. }]));
    /// ```
    #[must_use]
    pub fn events(&self) -> Vec<Event> {
        lock(&Recording::of(&*self.environment).events)
            .iter()
            .cloned()
            .collect()
    }

    /// How far the clock has moved.
    ///
    /// ```
    /// # use {retry_runtime::testing::Sandbox, std::time::Duration};
    /// assert_eq!(Sandbox::enter().elapsed(), Duration::ZERO);
    /// ```
    #[must_use]
    pub fn elapsed(&self) -> Duration {
        self.environment.now().since(Moment::ORIGIN)
    }

    /// Moves the clock: past a breaker's cooldown, say, or inside a body to make the attempt slow.
    ///
    /// ```
    /// # use {retry_runtime::testing::Sandbox, std::time::Duration};
    /// let sandbox = Sandbox::enter();
    /// sandbox.advance(Duration::from_secs(30));
    /// assert_eq!(sandbox.elapsed().as_secs(), 30);
    /// ```
    pub fn advance(&self, duration: Duration) {
        self.environment.clock.advance(duration);
    }

    /// A handle that carries this sandbox into other threads and tasks.
    ///
    /// ```
    /// let sandbox = retry_runtime::testing::Sandbox::enter();
    /// let handle = sandbox.handle();
    /// assert_eq!(handle.enter().elapsed(), sandbox.elapsed());
    /// ```
    #[must_use]
    pub fn handle(&self) -> SandboxHandle {
        SandboxHandle(self.environment.clone())
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox")
            .field("elapsed", &self.elapsed())
            .finish_non_exhaustive()
    }
}

/// Carries a [`Sandbox`] into other threads and tasks.
///
/// ```
/// # use {retry_runtime::testing::Sandbox, std::time::Duration};
/// let sandbox = Sandbox::enter();
/// let handle = sandbox.handle();
/// std::thread::spawn(move || handle.enter().advance(Duration::from_secs(5))).join().unwrap();
/// assert_eq!(sandbox.elapsed().as_secs(), 5);
/// ```
#[derive(Clone)]
pub struct SandboxHandle(pub(crate) Arc<Environment>);

impl SandboxHandle {
    /// Puts this thread in the sandbox until the result is dropped.
    ///
    /// ```
    /// # use retry_runtime::{Breaker, testing::Sandbox};
    /// let sandbox = Sandbox::enter();
    /// let handle = sandbox.handle();
    /// std::thread::spawn(move || {
    ///     let _inside = handle.enter();
    ///     Breaker::named("db").force_open();
    /// })
    /// .join()
    /// .unwrap();
    /// assert_eq!(Breaker::all().len(), 1);
    /// ```
    pub fn enter(&self) -> Sandbox {
        Sandbox {
            environment: self.0.clone(),
            _inside: InSimulation::enter(self.0.clone()),
            stays_on_its_thread: PhantomData,
        }
    }

    /// Runs `future` in the sandbox, on whichever threads poll or drop it.
    ///
    /// ```
    /// # use retry_runtime::{retry, testing::Sandbox};
    /// #[retry(base = "1h")]
    /// async fn find() -> Option<u8> {
    ///     None
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let sandbox = Sandbox::enter();
    /// tokio::spawn(sandbox.handle().scope(find())).await.unwrap();
    /// assert_eq!(sandbox.waits().len(), 3);
    /// # }
    /// ```
    pub fn scope<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        let mut scoped = Scoped {
            handle: self.clone(),
            future: Some(Box::pin(future)),
        };
        poll_fn(move |cx| {
            let scoped = &mut scoped;
            let _inside = scoped.handle.enter();
            scoped
                .future
                .as_mut()
                .map_or(std::task::Poll::Pending, |future| future.as_mut().poll(cx))
        })
    }
}

impl fmt::Debug for SandboxHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SandboxHandle").finish_non_exhaustive()
    }
}

/// Drops its future inside the sandbox, where a cancellation then shows.
struct Scoped<F> {
    handle: SandboxHandle,
    future: Option<Pin<Box<F>>>,
}

impl<F> Drop for Scoped<F> {
    fn drop(&mut self) {
        let _inside = self.handle.enter();
        self.future = None;
    }
}
