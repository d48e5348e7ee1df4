use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

/// An `Option` that is nearly always empty. Its destructor is one test and one cold call, where a plain one would put
/// that of `T` into every annotated function.
pub(super) struct Slot<T>(ManuallyDrop<Option<T>>);

impl<T> Slot<T> {
    /// After a cold call has emptied it: a store that the optimizer can see saves the destructor's test.
    #[inline(always)]
    pub(super) fn note_empty(&mut self) {
        debug_assert!(self.is_none());
        self.0 = ManuallyDrop::new(None);
    }

    #[cold]
    #[inline(never)]
    fn clear(&mut self) {
        *self.0 = None;
    }
}

impl<T> Default for Slot<T> {
    #[inline(always)]
    fn default() -> Self {
        Self(ManuallyDrop::new(None))
    }
}

impl<T> Deref for Slot<T> {
    type Target = Option<T>;

    #[inline(always)]
    fn deref(&self) -> &Option<T> {
        &self.0
    }
}

impl<T> DerefMut for Slot<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Option<T> {
        &mut self.0
    }
}

impl<T> Drop for Slot<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_some() {
            self.clear();
        }
    }
}
