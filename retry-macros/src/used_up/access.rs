/// Each asks more of a value than the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    /// In a way that the body does not show. It counts only for a `&mut` argument.
    Mentioned,
    /// As `&name`.
    Shared,
    /// As it is, which may be a `&mut`.
    Passed,
    /// As `for item in &mut name`, which moves an iterator on, and leaves a collection its length.
    Iterated,
    /// As `&mut name`.
    Exclusive,
    /// By a method that pushes an item, or that takes one out for the body to use.
    Resized,
    /// By `try_clone`, whose copy may share a position.
    Duplicated,
}
