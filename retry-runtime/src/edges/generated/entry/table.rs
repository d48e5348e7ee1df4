//! Without the feature `catalog`, or with a linker that cannot gather entries.

#[cfg(feature = "catalog")]
pub(crate) fn entries() -> Option<&'static [super::CatalogEntry]> {
    None
}

#[doc(hidden)]
#[macro_export]
macro_rules! __catalog {
    ($($entry:tt)*) => {};
}
pub use __catalog as catalog;
