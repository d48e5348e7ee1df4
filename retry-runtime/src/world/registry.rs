use std::collections::BTreeMap;
use std::sync::Mutex;

use super::sync::lock;
use crate::overrides::Overrides;
use crate::{Breaker, Budget};

/// Everything that is found by name. The process has one, and so has each sandbox.
pub(crate) struct Registry {
    pub(crate) breakers: Named<Breaker>,
    pub(crate) budgets: Named<Budget>,
    pub(crate) overrides: Overrides,
    #[cfg(feature = "chaos")]
    pub(crate) faults: crate::chaos::Faults,
}

impl Registry {
    pub(super) const fn new() -> Self {
        Self {
            breakers: Named::new(),
            budgets: Named::new(),
            overrides: Overrides::new(),
            #[cfg(feature = "chaos")]
            faults: crate::chaos::Faults::new(),
        }
    }

    /// Runs `read` on the registry that applies to this thread.
    pub(crate) fn with<R>(read: impl FnOnce(&Self) -> R) -> R {
        static PROCESS: Registry = Registry::new();
        #[cfg(feature = "testing")]
        if let Some(sandbox) = super::sandbox::current() {
            return read(&sandbox.registry);
        }
        read(&PROCESS)
    }
}

/// Handles by name. Nothing is ever removed, so a function can keep the handle that it found.
pub(crate) struct Named<T>(Mutex<BTreeMap<String, T>>);

impl<T: Clone> Named<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub(crate) fn get_or_create(&self, name: &str, create: impl FnOnce() -> T) -> T {
        let mut entries = lock(&self.0);
        match entries.get(name) {
            Some(entry) => entry.clone(),
            None => entries.entry(name.to_owned()).or_insert_with(create).clone(),
        }
    }

    /// In order of name.
    pub(crate) fn all(&self) -> Vec<T> {
        lock(&self.0).values().cloned().collect()
    }
}
