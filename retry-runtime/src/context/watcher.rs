//! Runs other people's code that watches a call, and that may itself call a `#[retry]` function.

use super::{Telling, collect, listen, stop_listening, with};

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
        let watchers = with(|context| context.watchers.get());
        if watchers & 1 << self as u8 != 0 {
            return None;
        }
        with(|context| context.watchers.set(watchers | 1 << self as u8));
        listen();
        let _restore = Restore { watchers };
        let _telling = Telling::new(|told| *told = told.only_permits());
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
    with(|context| context.watchers.get()) != 0
}

struct Restore {
    watchers: u8,
}

impl Drop for Restore {
    fn drop(&mut self) {
        with(|context| context.watchers.set(self.watchers));
        if stop_listening() {
            collect();
        }
    }
}
