//! Runs other people's code that watches a call, and that may itself call a `#[retry]` function.

use std::cell::Cell;

use super::nesting;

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

thread_local! {
    static INSIDE: Cell<u8> = const { Cell::new(0) };
}

impl Watcher {
    /// `None` if it was skipped. The deadline and the `nested` of the call that is watched do not apply inside.
    pub(crate) fn enter<R>(self, watch: impl FnOnce() -> R) -> Option<R> {
        let (outside, bit) = (INSIDE.get(), 1 << self as u8);
        (outside & bit == 0).then(|| {
            let _restore = Restore(INSIDE.replace(outside | bit));
            nesting::outside(watch)
        })
    }

    #[cfg(any(feature = "metrics", feature = "tracing"))]
    pub(crate) fn run(self, watch: impl FnOnce()) {
        // Through `dyn`, or each log line would compile its own copy of the rest.
        let mut watch = Some(watch);
        self.run_once(&mut || _ = watch.take().map(|watch| watch()));
    }

    #[cfg(any(feature = "metrics", feature = "tracing"))]
    fn run_once(self, watch: &mut dyn FnMut()) {
        self.enter(|| super::sync::contain_panic(watch));
    }
}

pub(crate) fn is_inside_any() -> bool {
    INSIDE.get() != 0
}

struct Restore(u8);

impl Drop for Restore {
    fn drop(&mut self) {
        INSIDE.set(self.0);
    }
}
