pub use linkme;

use super::CatalogEntry;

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
