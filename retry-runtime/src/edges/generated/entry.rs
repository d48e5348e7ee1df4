//! How each `#[retry]` enters the catalog. The linker gathers the entries, so none has to be called first.

pub use linked::*;

#[cfg(all(
    feature = "catalog",
    any(
        target_os = "android",
        target_os = "freebsd",
        target_os = "illumos",
        target_os = "linux",
        target_os = "macos",
        target_os = "openbsd",
        target_os = "windows"
    )
))]
mod linked {
    pub use linkme;

    use crate::call::Site;
    pub use crate::registry::seen::Kind as NameKind;

    /// A function, and the guards that it names with literals.
    pub type CatalogEntry = (&'static Site, &'static [(NameKind, &'static str)]);

    #[linkme::distributed_slice]
    pub static RETRY_RUNTIME_CATALOG: [CatalogEntry];

    pub(crate) fn entries() -> Option<&'static [CatalogEntry]> {
        Some(&RETRY_RUNTIME_CATALOG)
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __catalog {
        ($site:ident $(, $kind:ident = $name:expr)*) => {
            #[$crate::__private::linkme::distributed_slice($crate::__private::RETRY_RUNTIME_CATALOG)]
            #[linkme(crate = $crate::__private::linkme)]
            static __RETRY_ENTRY: $crate::__private::CatalogEntry =
                (&$site, &[$(($crate::__private::NameKind::$kind, $name)),*]);
        };
    }
    pub use __catalog as catalog;
}

#[cfg(not(all(
    feature = "catalog",
    any(
        target_os = "android",
        target_os = "freebsd",
        target_os = "illumos",
        target_os = "linux",
        target_os = "macos",
        target_os = "openbsd",
        target_os = "windows"
    )
)))]
mod linked {
    #[cfg(feature = "catalog")]
    type CatalogEntry = (&'static crate::call::Site, &'static [(crate::registry::seen::Kind, &'static str)]);

    #[cfg(feature = "catalog")]
    pub(crate) fn entries() -> Option<&'static [CatalogEntry]> {
        None
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __catalog {
        ($($entry:tt)*) => {};
    }
    pub use __catalog as catalog;
}
