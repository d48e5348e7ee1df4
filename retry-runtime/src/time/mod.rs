//! Time and randomness: the host's, or those of a sandbox.

pub(crate) mod clock;
pub(crate) mod entropy;
pub(crate) mod host;
#[cfg(feature = "testing")]
pub(crate) mod sandbox;
pub(crate) mod signal;
pub(crate) mod timer;
#[cfg(feature = "testing")]
mod virtual_clock;

/// Whether this thread has entered a sandbox.
#[inline]
pub(crate) fn in_sandbox() -> bool {
    #[cfg(feature = "testing")]
    return sandbox::current().is_some();
    #[cfg(not(feature = "testing"))]
    false
}

/// Reads the process's table, or in a sandbox, that sandbox's own table of the same type.
pub(crate) fn per_sandbox<T: Default + Send + Sync + 'static, R>(process: &T, read: impl FnOnce(&T) -> R) -> R {
    #[cfg(feature = "testing")]
    if let Some(sandbox) = sandbox::current() {
        return read(&sandbox.local());
    }
    read(process)
}

/// Runs work that must not be cut short in a task of its own. Outside a tokio runtime there is none, and it is dropped.
#[cfg_attr(not(feature = "tokio"), expect(unused_variables))]
pub(crate) fn finish_in_background(work: std::pin::Pin<Box<dyn Future<Output = ()> + Send>>) {
    #[cfg(feature = "tokio")]
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(work);
    }
}
