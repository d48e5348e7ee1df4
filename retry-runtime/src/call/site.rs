//! What is constant about one annotated function. It lives in `static`s.

#![allow(missing_docs, missing_debug_implementations, reason = "public only to generated code")]

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use crate::scope::FunctionId;
use crate::error::blind_spot::BlindSpot;
use crate::guard::hedging::Hedging;
use crate::observe::{Function, Name, News, Warning};
use crate::policy::Policy;
use crate::sync::ByName;
use crate::time;

/// The compiler checks every field of every function's site, so what most can do without is left out or boxed.
pub struct Site {
    pub(crate) function: Function,
    /// `None` for the default.
    policy: Option<Policy>,
    pub(super) clamps_long_hint: Option<bool>,
    pub(super) warn_after: Option<u32>,
    pub(super) lifetime: Lifetime,
    /// It has `until`.
    pub(super) is_poll: bool,
    /// Only known for a worker.
    pub(super) has_on_doubt: bool,
    /// The function that it is, if it is only one name of that.
    origin: Option<FunctionId>,
    found: OnceLock<Box<Found>>,
}

/// What the attempts of a function are to each other.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lifetime {
    /// Each repeats the one before.
    OneJob,
    /// `worker = true`: each does new work.
    Worker,
    /// `endless = true`: each opens a source that is meant to last.
    EndlessStream,
}

#[derive(Default)]
struct Found {
    by_name: ByName<&'static Site>,
    hedging: OnceLock<Arc<Hedging>>,
    was_warned: AtomicBool,
    was_asked_if_worker: AtomicBool,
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
            lifetime: Lifetime::OneJob,
            is_poll: false,
            has_on_doubt: false,
            origin: None,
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

    pub const fn worker(mut self, has_on_doubt: bool) -> Self {
        self.has_on_doubt = has_on_doubt;
        self.lifetime = Lifetime::Worker;
        self
    }

    pub const fn poll(mut self) -> Self {
        self.is_poll = true;
        self
    }

    pub const fn endless(mut self) -> Self {
        self.lifetime = Lifetime::EndlessStream;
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

    pub const fn function(&self) -> &Function {
        &self.function
    }

    /// For a call that no macro wrote.
    pub(super) fn of_name(name: &'static str) -> &'static Self {
        static SITE: Site = Site::new("", None);
        SITE.under(name, None)
    }

    pub(super) fn id(&self) -> FunctionId {
        self.origin.unwrap_or(FunctionId::of(self))
    }

    /// This site under a name that is only known at run time. Each is made once, and lasts as its name does.
    pub fn named(&'static self, name: &'static str) -> &'static Self {
        self.under(name, Some(self.id()))
    }

    fn under(&'static self, name: &'static str, origin: Option<FunctionId>) -> &'static Self {
        self.found().by_name.get_or_create(name, || {
            let mut function = Function::new(Name::Given(name));
            function.is_logged = self.function.is_logged;
            function.has_fallback = self.function.has_fallback;
            #[cfg(feature = "catalog")]
            crate::settings::catalog::note_computed(crate::settings::catalog::Kind::Function, name);
            Box::leak(Box::new(Self { function, origin, found: OnceLock::new(), ..*self }))
        })
    }

    /// Only the first time.
    pub(super) fn warn_of(&'static self, blind_spot: BlindSpot, error_type: &str) {
        if self.function.is_logged && !self.found().was_warned.swap(true, Ordering::Relaxed) {
            News::Warning(Warning::Unread { function: &self.function, error_type, blind_spot }).publish();
        }
    }

    /// Only the first time.
    #[cold]
    pub(super) fn ask_if_worker(&'static self) {
        if self.function.is_logged && !self.found().was_asked_if_worker.swap(true, Ordering::Relaxed) {
            News::Warning(Warning::UndeclaredWorker { function: &self.function }).publish();
        }
    }

    pub(super) fn hedging(&'static self) -> Cow<'static, Arc<Hedging>> {
        kept_outside_sandbox(&self.found().hedging, || Hedging::named(self.function.name()))
    }
}

/// A sandbox's handle is never kept, as the next call may be in another sandbox.
#[inline(always)]
fn kept_outside_sandbox<T: Clone>(kept: &'static OnceLock<T>, look_up: impl FnOnce() -> T) -> Cow<'static, T> {
    if time::in_sandbox() { Cow::Owned(look_up()) } else { Cow::Borrowed(kept.get_or_init(look_up)) }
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
    pub fn get(&'static self) -> Cow<'static, Guard> {
        kept_outside_sandbox(&self.handle, || (self.look_up)(self.name))
    }
}
