use std::fmt;

use crate::api::private::computed_names::{ByComputedName, renamed};
use crate::engine::breaker::Breaker;
use crate::engine::budget::Budget;
use crate::engine::named_guard::NamedGuard;
use crate::engine::site::Site;
use crate::engine::sync::ByName;
use crate::extensions::limiter::Limiter;

/// The name of a kind of call and those of its guards, looked up once for
/// [`Call::of`](super::Call::of).
///
/// ```
/// use retry_runtime::call::{Call, Names, Options, Ready};
///
/// let names = Names::new("api::send").breaker("api");
/// retry_runtime::Breaker::named("api").force_open();
/// assert!(matches!(Call::of(&names, &mut Options::new()).ready(), Ready::Refused(_)));
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Names {
    pub(super) site: &'static Site,
    pub(super) breaker: Option<&'static NamedGuard<Breaker>>,
    pub(super) budget: Option<&'static NamedGuard<Budget>>,
    pub(super) limiter: Option<&'static NamedGuard<Limiter>>,
}

impl Names {
    /// The name is that in logs, metrics, overrides and chaos.
    pub fn new(name: &'static str) -> Self {
        Self {
            site: site_of(name),
            breaker: None,
            budget: None,
            limiter: None,
        }
    }

    /// Adds the breaker of this name.
    pub fn breaker(self, name: &'static str) -> Self {
        Self {
            breaker: Some(guard_of(name)),
            ..self
        }
    }

    /// Adds the budget of this name.
    pub fn budget(self, name: &'static str) -> Self {
        Self {
            budget: Some(guard_of(name)),
            ..self
        }
    }

    /// Adds the limiter of this name.
    pub fn limiter(self, name: &'static str) -> Self {
        Self {
            limiter: Some(guard_of(name)),
            ..self
        }
    }
}

/// The sites of the calls that no macro wrote are copies of this one.
static UNNAMED: Site = Site::new("", None);

pub(super) fn site_of(name: &'static str) -> &'static Site {
    renamed(&UNNAMED, name)
}

/// It is made once for each name, as the macro's `static` would be.
pub(super) fn guard_of<Handle>(name: &'static str) -> &'static NamedGuard<Handle>
where
    Handle: ByComputedName + Clone + Send + Sync,
{
    let known: &ByName<&'static NamedGuard<Handle>> = UNNAMED.attachments.get_or_init(ByName::new);
    known.get_or_create(name, || {
        Box::leak(Box::new(NamedGuard::new(name, Handle::by_computed_name)))
    })
}

impl fmt::Debug for Names {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Names")
            .field("name", &self.site.name())
            .finish_non_exhaustive()
    }
}
