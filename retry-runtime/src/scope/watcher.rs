//! Runs other people's code that watches a call, and that may itself call a `#[retry]` function.

use super::current::{Entered, Innermost};
use super::{Inheritance, with};

/// Each is skipped while the thread is already inside it, so whatever calls what, watching comes to an end.
#[derive(Clone, Copy)]
pub(crate) enum Watcher {
    #[cfg(feature = "tracing")]
    Log,
    #[cfg(feature = "metrics")]
    Recorder,
    Listeners,
    ErrorText,
}

impl Watcher {
    /// `None` if it was skipped. The deadline and the `nested` of the call that is watched do not apply inside.
    pub(crate) fn enter<R>(self, watch: impl FnOnce() -> R) -> Option<R> {
        let watchers = with(|thread| thread.watchers.get());
        if watchers & 1 << self as u8 != 0 {
            return None;
        }
        with(|thread| thread.watchers.set(watchers | 1 << self as u8));
        let _outside = Entered::new(Innermost::NONE, None);
        let _restore = Restore { watchers };
        let _inheritance = Inheritance::new(|inherited| *inherited = inherited.only_permits());
        Some(watch())
    }

    #[cfg(any(feature = "metrics", feature = "tracing"))]
    pub(crate) fn run(self, watch: impl FnOnce()) {
        // Through `dyn`, or each log line would compile its own copy of the rest.
        let mut watch = Some(watch);
        self.run_once(&mut || _ = watch.take().map(|watch| watch()));
    }

    #[cfg(any(feature = "metrics", feature = "tracing"))]
    fn run_once(self, watch: &mut dyn FnMut()) {
        self.enter(|| crate::sync::contain_panic(watch));
    }
}

pub(crate) fn is_inside_any() -> bool {
    with(|thread| thread.watchers.get()) != 0
}

struct Restore {
    watchers: u8,
}

impl Drop for Restore {
    fn drop(&mut self) {
        with(|thread| thread.watchers.set(self.watchers));
    }
}
