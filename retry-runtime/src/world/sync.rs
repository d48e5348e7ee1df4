//! Locks that ignore poisoning: no user code runs under them, and what they guard is valid between any two steps.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For the breaker and the budget. This crate's unit tests are loom models, which need loom's types in their place.
pub(crate) mod modelled {
    #[cfg(test)]
    pub(crate) use loom::sync::{Mutex, MutexGuard, atomic::AtomicU64};
    #[cfg(not(test))]
    pub(crate) use std::sync::{Mutex, MutexGuard, atomic::AtomicU64};

    pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
