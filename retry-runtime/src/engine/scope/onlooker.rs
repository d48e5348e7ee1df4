//! Runs other people's code that looks at a call, and that may itself call a `#[retry]` function.

use std::cell::Cell;

use super::current::{Entered, Innermost};
use super::inherited::Inheritance;

thread_local! {
    /// A bit for each [`Onlooker`] that the thread is inside.
    static INSIDE: Cell<u8> = const { Cell::new(0) };
}

/// Each is skipped while the thread is already inside it, so that they cannot call each other for
/// ever.
#[derive(Clone, Copy)]
pub(crate) enum Onlooker {
    #[cfg(feature = "tracing")]
    Log,
    #[cfg(feature = "metrics")]
    Recorder,
    Listeners,
    ErrorText,
}

impl Onlooker {
    /// `None` if it was skipped. The deadline and the `nested` of the call do not apply inside.
    pub(crate) fn enter<R>(self, look: impl FnOnce() -> R) -> Option<R> {
        let _inside = Inside::enter(self)?;
        Some(look())
    }

    /// The same for code whose panic must not reach the call.
    #[cfg(any(feature = "metrics", feature = "tracing"))]
    pub(crate) fn run(self, look: &mut dyn FnMut()) {
        self.enter(|| crate::engine::sync::contain_panic(look));
    }
}

pub(crate) fn is_inside_any() -> bool {
    INSIDE.get() != 0
}

struct Inside {
    before: u8,
    _inheritance: Inheritance,
    _outside_attempt: Entered,
}

impl Inside {
    fn enter(onlooker: Onlooker) -> Option<Self> {
        let before = INSIDE.get();
        let bit = 1 << onlooker as u8;
        if before & bit != 0 {
            return None;
        }
        INSIDE.set(before | bit);
        Some(Self {
            before,
            _outside_attempt: Entered::new(Innermost::NONE, None),
            _inheritance: Inheritance::new(|inherited| *inherited = inherited.only_permits()),
        })
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        INSIDE.set(self.before);
    }
}
