//! One value of each type, for what an extension keeps with a function or a simulation.

use std::any::Any;
use std::sync::OnceLock;

/// A list that only grows, so it is read without a lock.
#[derive(Default)]
pub(crate) struct Attachments(OnceLock<Box<Attachment>>);

struct Attachment {
    value: Box<dyn Any + Send + Sync>,
    rest: Attachments,
}

impl Attachments {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(crate) fn get_or_init<T: Any + Send + Sync>(&self, create: impl Fn() -> T) -> &T {
        let attach = || {
            Box::new(Attachment {
                value: Box::new(create()),
                rest: Self::new(),
            })
        };
        let mut list = self;
        loop {
            let first = list.0.get_or_init(attach);
            match first.value.downcast_ref() {
                Some(value) => return value,
                None => list = &first.rest,
            }
        }
    }
}

// An attachment is only ever changed through its own locks and atomics.
impl std::panic::RefUnwindSafe for Attachments {}
impl std::panic::UnwindSafe for Attachments {}
