//! Walks source chains, including the links that `source()` alone would skip.

use core::error::Error;
#[cfg(feature = "std")]
use std::{io, sync::Arc};

/// One error of a chain.
pub type Link<'a> = &'a (dyn Error + 'static);

/// Ends a chain that loops.
pub(crate) const MOST_LINKS: usize = 64;

/// `first` and everything beneath it.
pub(crate) fn links(first: Option<Link<'_>>) -> impl Iterator<Item = Link<'_>> {
    core::iter::successors(first, |link| beneath(*link)).take(MOST_LINKS)
}

#[cfg(not(feature = "std"))]
fn beneath(link: Link<'_>) -> Option<Link<'_>> {
    link.source()
}

#[cfg(feature = "std")]
#[inline]
fn beneath(link: Link<'_>) -> Option<Link<'_>> {
    // These two answer `source()` with the source of what they wrap.
    if let Some(error) = downcast::<io::Error>(link) {
        return error.get_ref().map(|wrapped| wrapped as Link<'_>);
    }
    match exactly::<Arc<dyn Error + Send + Sync>>(link) {
        Some(shared) => Some(&**shared),
        None => link.source(),
    }
}

/// As `downcast_ref`, which makes a virtual call. Most types differ in size, which is quicker to
/// see, and that halves the cost of an error that nothing recognizes.
#[inline]
pub(crate) fn exactly<T: Error + 'static>(link: Link<'_>) -> Option<&T> {
    (size_of_val(link) == size_of::<T>()).then(|| link.downcast_ref())?
}

/// Also looks inside a `Box<T>` and an `Arc<T>`, which stand in for their `T` in a chain.
#[inline]
pub fn downcast<T: Error + 'static>(link: Link<'_>) -> Option<&T> {
    let found = exactly::<T>(link);
    #[cfg(feature = "std")]
    let found = found
        .or_else(|| exactly::<Box<T>>(link).map(|boxed| &**boxed))
        .or_else(|| exactly::<Arc<T>>(link).map(|shared| &**shared));
    found
}
