//! What a function brings to the judging of a failure.

use core::time::Duration;

use crate::classify::filter::Filter;
use crate::engine::OwnBackoff;

/// The function's filter, with its own backoff and seed if it has them.
pub trait Rules {
    fn parts(&mut self) -> Parts<'_>;
}

pub struct Parts<'a> {
    pub(super) filter: Filter,
    pub(super) own_backoff: OwnBackoff<'a>,
    pub(super) seed: Option<u64>,
}

impl Rules for Filter {
    #[inline(always)]
    fn parts(&mut self) -> Parts<'_> {
        Parts { filter: *self, own_backoff: None, seed: None }
    }
}

impl Filter {
    pub fn with_backoff(self, backoff: impl FnMut(u32) -> Duration) -> impl Rules {
        struct WithBackoff<F>(Filter, F);
        impl<F: FnMut(u32) -> Duration> Rules for WithBackoff<F> {
            fn parts(&mut self) -> Parts<'_> {
                Parts { own_backoff: Some(&mut self.1), ..self.0.parts() }
            }
        }
        WithBackoff(self, backoff)
    }
}

pub fn seeded(rules: impl Rules, seed: u64) -> impl Rules {
    struct Seeded<R>(R, u64);
    impl<R: Rules> Rules for Seeded<R> {
        fn parts(&mut self) -> Parts<'_> {
            Parts { seed: Some(self.1), ..self.0.parts() }
        }
    }
    Seeded(rules, seed)
}
