//! Guards, overrides and faults by name. The process has one registry, and so has each sandbox.

#[cfg(feature = "chaos")]
pub(crate) mod fault;
mod guards;
#[cfg(feature = "chaos")]
pub(crate) mod injections;
pub(crate) mod overrides;
#[cfg(feature = "catalog")]
pub(crate) mod seen;

use std::any::Any;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock, Mutex};

use crate::guards::breaker::Breaker;
use crate::guards::budget::Budget;
use crate::guards::hedging::Hedging;
use crate::guards::limiter::Limiter;
use crate::platform::sync::lock;

#[derive(Default)]
pub(crate) struct Registry {
    breakers: Named<Breaker>,
    budgets: Named<Budget>,
    limiters: Named<Limiter>,
    pub(crate) hedging: Named<Arc<Hedging>>,
    pub(crate) overrides: overrides::Overrides,
    #[cfg(feature = "chaos")]
    pub(crate) injections: injections::Injections,
}

impl Registry {
    /// Runs `read` on the registry that applies to this thread.
    pub(crate) fn with<R>(read: impl FnOnce(&Self) -> R) -> R {
        static PROCESS: LazyLock<Registry> = LazyLock::new(Registry::default);
        #[cfg(feature = "testing")]
        if let Some(sandbox) = crate::platform::sandbox::current() {
            return read(&sandbox.local());
        }
        read(&PROCESS)
    }
}

/// Handles by name. Nothing is ever removed, so a function can keep the handle that it found.
///
/// They are kept as `Any`, since each further type of tree would add to every user's build time.
pub(crate) struct Named<T>(Mutex<BTreeMap<String, Box<dyn Any + Send>>>, PhantomData<T>);

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self(Mutex::default(), PhantomData)
    }
}

impl<T: Clone + Send + 'static> Named<T> {
    pub(crate) fn get_or_create(&self, name: &str, create: impl FnOnce() -> T) -> T {
        let mut entries = lock(&self.0);
        if let Some(entry) = entries.get(name).and_then(|entry| entry.downcast_ref::<T>()) {
            return entry.clone();
        }
        let entry = create();
        entries.insert(name.to_owned(), Box::new(entry.clone()));
        entry
    }

    /// In order of name.
    pub(crate) fn all(&self) -> Vec<T> {
        let mut all = Vec::new();
        for entry in lock(&self.0).values() {
            all.extend(entry.downcast_ref::<T>().cloned());
        }
        all
    }
}
