//! How each `#[retry]` enters the catalog. The linker gathers the entries, so none has to be called
//! first.

use crate::engine::site::Site;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Function,
    Breaker,
    Budget,
    Limiter,
}

/// A function, and the guards that it names with literals.
pub type Entry = (&'static Site, &'static [(Kind, &'static str)]);

/// Keeps the first items where the linker can gather entries, and the second elsewhere.
macro_rules! by_linker {
    ($($os:literal)* => $gathering:tt else $other:tt) => {
        #[cfg(any($(target_os = $os),*))]
        by_linker!$gathering;
        #[cfg(not(any($(target_os = $os),*)))]
        by_linker!$other;
    };
    ($($item:item)*) => { $($item)* };
}

by_linker!("android" "freebsd" "illumos" "linux" "macos" "openbsd" "windows" => (
    pub use linkme;

    #[linkme::distributed_slice]
    pub static RETRY_RUNTIME_CATALOG: [Entry];

    pub(super) fn entries() -> Option<&'static [Entry]> {
        Some(&RETRY_RUNTIME_CATALOG)
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __catalog {
        ($site:ident $(, $kind:ident = $name:expr)*) => {
            #[$crate::private::catalog::linkme::distributed_slice($crate::private::catalog::RETRY_RUNTIME_CATALOG)]
            #[linkme(crate = $crate::private::catalog::linkme)]
            static __RETRY_ENTRY: $crate::private::catalog::Entry =
                (&$site, &[$(($crate::private::catalog::Kind::$kind, $name)),*]);
        };
    }
) else (
    pub(super) fn entries() -> Option<&'static [Entry]> {
        None
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __catalog {
        ($($entry:tt)*) => {};
    }
));
