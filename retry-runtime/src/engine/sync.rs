//! Locks, tables that are read without one, and keeping the panics of others out of our state.

use std::any::Any;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arc_swap::ArcSwapOption;

/// Ignores poisoning: no user code runs under our locks, and what they guard is valid between any
/// two steps.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a log writer, a recorder or a listener. Its panic would abort a thread that is unwinding or
/// dropping its locals, and fail a call that is otherwise fine. The panic hook has already reported
/// it.
pub(crate) fn contain_panic(watcher: impl FnOnce()) {
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(watcher));
}

/// A value that seldom changes. It is read from a copy, which the first reader after a change
/// makes.
#[derive(Default)]
pub(crate) struct ReadMostly<T> {
    original: Mutex<T>,
    copy: ArcSwapOption<T>,
}

impl<T: Clone> ReadMostly<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self {
            original: Mutex::new(value),
            copy: ArcSwapOption::const_empty(),
        }
    }

    pub(crate) fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        if let Some(copy) = &*self.copy.load() {
            return read(copy);
        }
        let original = lock(&self.original);
        let copy = Arc::new(original.clone());
        let _older = self.copy.swap(Some(copy.clone()));
        drop(original);
        read(&copy)
    }

    /// The old copy is dropped after the lock, since it may own the user's code.
    pub(crate) fn change<R>(&self, edit: impl FnOnce(&mut T) -> R) -> R {
        let mut original = lock(&self.original);
        let result = edit(&mut original);
        let _outdated = self.copy.swap(None);
        drop(original);
        result
    }
}

/// All tables have the same type, since each kind of `BTreeMap` lengthens a cold build.
type Entries = BTreeMap<Arc<str>, Arc<dyn Any + Send + Sync>>;

/// Handles by name. None is ever removed, so an old copy of the table is right about those that it
/// has.
pub(crate) struct ByName<T> {
    /// With the number of look-ups that the copy has missed.
    original: Mutex<(Entries, usize)>,
    copy: ArcSwapOption<Entries>,
    handles: PhantomData<T>,
}

impl<T: Any + Clone + Send + Sync> Default for ByName<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Any + Clone + Send + Sync> ByName<T> {
    pub(crate) const fn new() -> Self {
        Self {
            original: Mutex::new((BTreeMap::new(), 0)),
            copy: ArcSwapOption::const_empty(),
            handles: PhantomData,
        }
    }

    pub(crate) fn get_or_create(&self, name: &str, create: impl FnOnce() -> T) -> T {
        let find = |entries: &Entries| entries.get(name)?.downcast_ref::<T>().cloned();
        if let Some(found) = self.copy.load().as_deref().and_then(find) {
            return found;
        }
        let (entries, misses) = &mut *lock(&self.original);
        let found = find(entries).unwrap_or_else(|| {
            let created = create();
            entries.insert(name.into(), Arc::new(created.clone()));
            created
        });
        *misses += 1;
        // A copy for each new name would make many names quadratic.
        if *misses >= entries.len() / 4 {
            self.copy.store(Some(Arc::new(entries.clone())));
            *misses = 0;
        }
        found
    }

    /// In order of name.
    pub(crate) fn all(&self) -> Vec<T> {
        let (entries, _) = &*lock(&self.original);
        let handles = entries.values().filter_map(|it| it.downcast_ref());
        handles.cloned().collect()
    }
}

/// For the guards. Their loom models need loom's types in place of these.
pub(crate) mod modelled {
    #[cfg(all(test, retry_loom))]
    pub(crate) use loom::sync::{Mutex, MutexGuard, atomic::AtomicU64};
    #[cfg(not(all(test, retry_loom)))]
    pub(crate) use std::sync::{Mutex, MutexGuard, atomic::AtomicU64};

    pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
