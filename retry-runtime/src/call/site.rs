//! What is constant about one annotated function. It lives in `static`s.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use crate::engine::Policy;
use crate::events::sinks::{Function, Name};
use crate::guards::hedging::Hedging;
use crate::platform;
use crate::platform::sync::lock;
use crate::registry::Registry;

/// The compiler checks every field of every function's site, so what most can do without is left out or boxed.
pub struct Site {
    pub(crate) function: Function,
    /// `None` for the default.
    policy: Option<Policy>,
    pub(super) clamps_long_hint: Option<bool>,
    pub(super) warn_after: Option<u32>,
    found: OnceLock<Box<Found>>,
}

#[derive(Default)]
struct Found {
    /// What [`Site::named`] gave first, which spares a constant name the lock.
    first_named: OnceLock<&'static Site>,
    hedging: OnceLock<Arc<Hedging>>,
}

impl Site {
    pub const fn new(name: &'static str, policy: Option<Policy>) -> Self {
        Self::with(Name::Given(name), policy)
    }

    /// `item` gives the path of an item inside the function.
    pub const fn in_function(module: &'static str, item: fn() -> &'static str, policy: Option<Policy>) -> Self {
        Self::with(Name::Enclosing { module, item, found: const { OnceLock::new() } }, policy)
    }

    const fn with(name: Name, policy: Option<Policy>) -> Self {
        Self {
            function: Function::new(name),
            policy,
            clamps_long_hint: None,
            warn_after: None,
            found: const { OnceLock::new() },
        }
    }

    #[inline]
    pub(super) fn policy(&self) -> &Policy {
        self.policy.as_ref().unwrap_or(const { &Policy::new() })
    }

    #[inline]
    fn found(&self) -> &Found {
        self.found.get_or_init(Box::default)
    }

    pub const fn long_hint(mut self, clamps: bool) -> Self {
        self.clamps_long_hint = Some(clamps);
        self
    }

    pub const fn warn_after(mut self, attempts: u32) -> Self {
        self.warn_after = Some(attempts);
        self
    }

    pub const fn with_fallback(mut self) -> Self {
        self.function.has_fallback = true;
        self
    }

    pub const fn without_log(mut self) -> Self {
        self.function.is_logged = false;
        self
    }

    /// This site under a name that is only known at run time. Each is made once, and lasts as its name does.
    #[inline]
    pub fn named(&'static self, name: &'static str) -> &'static Self {
        let first = self.found().first_named.get_or_init(|| self.look_up(name));
        if first.function.name() == name { first } else { self.look_up(name) }
    }

    pub(super) fn hedging(&'static self) -> Cow<'static, Arc<Hedging>> {
        let create = || Arc::new(Hedging::new());
        let look_up = || Registry::with(|registry| registry.hedging.get_or_create(self.function.name(), create));
        if platform::in_sandbox() {
            Cow::Owned(look_up())
        } else {
            Cow::Borrowed(self.found().hedging.get_or_init(look_up))
        }
    }

    fn look_up(&'static self, name: &'static str) -> &'static Self {
        static SITES: LazyLock<Mutex<HashMap<(usize, &str), &Site>>> = LazyLock::new(Mutex::default);
        lock(&SITES).entry((std::ptr::from_ref(self).addr(), name)).or_insert_with(|| {
            let mut site = Self { function: Function::new(Name::Given(name)), found: OnceLock::new(), ..*self };
            (site.function.is_logged, site.function.has_fallback) =
                (self.function.is_logged, self.function.has_fallback);
            #[cfg(feature = "catalog")]
            crate::registry::seen::note(crate::registry::seen::Kind::Function, name);
            Box::leak(Box::new(site))
        })
    }
}

/// A guard that a function names with a literal, and the process's handle once a call has looked it up.
pub struct NamedGuard<Guard> {
    name: &'static str,
    look_up: fn(&str) -> Guard,
    handle: OnceLock<Guard>,
}

impl<Guard: Clone> NamedGuard<Guard> {
    pub const fn new(name: &'static str, look_up: fn(&str) -> Guard) -> Self {
        Self { name, look_up, handle: const { OnceLock::new() } }
    }

    #[inline(always)]
    pub(super) fn if_looked_up(&'static self) -> Option<&'static Guard> {
        self.handle.get()
    }

    /// A sandbox's handle is never kept, as the next call may be in another sandbox.
    #[inline(always)]
    pub fn get(&'static self) -> Cow<'static, Guard> {
        if platform::in_sandbox() {
            return Cow::Owned((self.look_up)(self.name));
        }
        Cow::Borrowed(self.handle.get_or_init(|| (self.look_up)(self.name)))
    }
}

/// A guard that a function names with an expression. The first name is kept, since it is mostly a constant.
pub struct FirstNamed<Guard>(OnceLock<(&'static str, Guard)>);

impl<Guard: Clone + 'static> FirstNamed<Guard> {
    #[expect(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    #[inline]
    pub(crate) fn get(&'static self, name: &'static str, look_up: fn(&str) -> Guard) -> Cow<'static, Guard> {
        let look_up = |name| {
            #[cfg(feature = "catalog")]
            crate::registry::seen::note(crate::registry::seen::Kind::of::<Guard>(), name);
            look_up(name)
        };
        let first = (!platform::in_sandbox()).then(|| self.0.get_or_init(|| (name, look_up(name))));
        first
            .filter(|(first, _)| *first == name)
            .map_or_else(|| Cow::Owned(look_up(name)), |(_, guard)| Cow::Borrowed(guard))
    }
}
