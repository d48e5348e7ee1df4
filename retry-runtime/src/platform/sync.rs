//! Locks, and keeping the panics of others out of our state.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning: no user code runs under our locks, and what they guard is valid between any two steps.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a log writer, a recorder or a listener. Its panic would abort a thread that is unwinding or dropping its
/// locals, and fail a call that is otherwise fine. The panic hook has already reported it.
pub(crate) fn contain_panic(watcher: impl FnOnce()) {
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(watcher));
}

/// For the guards. Their loom models need loom's types in place of these.
pub(crate) mod modelled {
    #[cfg(all(test, retry_loom))]
    pub(crate) use loom::sync::{Mutex, MutexGuard, atomic::AtomicU64};
    #[cfg(not(all(test, retry_loom)))]
    pub(crate) use std::sync::{Mutex, MutexGuard, atomic::AtomicU64};

    pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
