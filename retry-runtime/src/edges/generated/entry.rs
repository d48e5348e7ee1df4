//! How each `#[retry]` enters the catalog. The linker gathers the entries, so none has to be called first.

pub use table::*;

#[cfg(feature = "catalog")]
pub use crate::registry::seen::Kind as NameKind;

/// A function, and the guards that it names with literals.
#[cfg(feature = "catalog")]
pub type CatalogEntry = (&'static crate::call::Site, &'static [(NameKind, &'static str)]);

#[cfg_attr(
    all(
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
    ),
    path = "entry/linked_table.rs"
)]
mod table;
