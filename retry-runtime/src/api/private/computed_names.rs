//! The names that a program only knows at run time. The linker cannot gather those, so the catalog
//! is told of each as it is used.

use crate::engine::breaker::Breaker;
use crate::engine::budget::Budget;
use crate::engine::site::Site;
use crate::extensions::limiter::Limiter;

macro_rules! note {
    ($kind:ident, $name:expr) => {
        #[cfg(feature = "catalog")]
        {
            use crate::extensions::settings::catalog::{Kind, note_computed};
            note_computed(Kind::$kind, $name);
        }
    };
}

pub fn renamed(site: &'static Site, name: &'static str) -> &'static Site {
    site.renamed(name, || {
        note!(Function, name);
    })
}

/// A breaker, a budget or a limiter.
pub(crate) trait ByComputedName {
    fn by_computed_name(name: &'static str) -> Self;
}

macro_rules! guards {
    ($($guard:ident),*) => {$(
        impl ByComputedName for $guard {
            fn by_computed_name(name: &'static str) -> Self {
                note!($guard, name);
                Self::named(name)
            }
        }
    )*};
}
guards!(Breaker, Budget, Limiter);
