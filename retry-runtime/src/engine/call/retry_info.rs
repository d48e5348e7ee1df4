use core::time::Duration;

/// What `on_retry` is told about the retry that is coming.
///
/// ```
/// use retry_runtime::{RetryInfo, retry};
///
/// fn report(error: &std::io::Error, info: &RetryInfo) {
///     eprintln!("attempt {} failed ({error}); next in {:?}", info.attempt(), info.wait());
/// }
///
/// #[retry(base = "1ms", on_retry = report)]
/// fn flush() -> std::io::Result<()> {
///     Err(std::io::ErrorKind::Interrupted.into())
/// }
///
/// assert!(flush().is_err());
/// ```
#[derive(Clone, Copy, Debug)]
pub struct RetryInfo {
    pub(crate) attempt: u32,
    pub(crate) max_attempts: Option<u32>,
    pub(crate) wait: Duration,
}

impl RetryInfo {
    pub(crate) const FIRST: Self = Self {
        attempt: 1,
        max_attempts: None,
        wait: Duration::ZERO,
    };

    /// The number of the attempt that failed, from 1.
    ///
    /// ```
    /// #[retry_runtime::retry(base = "1ms", on_retry = |_, info| failed.push(info.attempt()))]
    /// fn find(failed: &mut Vec<u32>) -> Option<()> {
    ///     None
    /// }
    ///
    /// let mut failed = Vec::new();
    /// find(&mut failed);
    /// assert_eq!(failed, [1, 2, 3]);
    /// ```
    #[must_use]
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// How many attempts the policy allows, overrides included; `None` for `max = "forever"`. Under
    /// `reset_after`, which starts the count over, [`attempt`](Self::attempt) can pass it.
    ///
    /// ```
    /// #[retry_runtime::retry(max = 5, base = "0s", on_retry = |_, info| assert_eq!(info.max_attempts(), Some(6)))]
    /// fn find() -> Option<()> {
    ///     None
    /// }
    ///
    /// find();
    /// ```
    #[must_use]
    pub fn max_attempts(&self) -> Option<u32> {
        self.max_attempts
    }

    /// How long until the next attempt. The time that `on_retry` takes counts towards it.
    ///
    /// ```
    /// #[retry_runtime::retry(base = "1ms", jitter = "none", on_retry = |_, info| waits.push(info.wait().as_millis()))]
    /// fn find(waits: &mut Vec<u128>) -> Option<()> {
    ///     None
    /// }
    ///
    /// let mut waits = Vec::new();
    /// find(&mut waits);
    /// assert_eq!(waits, [1, 2, 4]);
    /// ```
    #[must_use]
    pub fn wait(&self) -> Duration {
        self.wait
    }
}
