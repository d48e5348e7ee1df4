//! Functions of a caller on edition 2021, which drops the temporaries of a block's last expression
//! after its locals.

use std::future::Future;

use support::{retry, Shared};

pub struct Noisy<'a>(&'a Shared<&'static str>, &'static str);

impl Noisy<'_> {
    fn some(&self) -> Option<()> {
        Some(())
    }
}

impl Drop for Noisy<'_> {
    fn drop(&mut self) {
        self.0.push(self.1);
    }
}

macro_rules! define {
    ($($(#[$attribute:meta])* [$($header:tt)*])*) => {$(
        $(#[$attribute])*
        pub $($header)*(log: &Shared<&'static str>) -> Option<()> {
            let _local = Noisy(log, "local");
            Noisy(log, "temporary").some()
        }
    )*};
}

define! {
    [fn bare]
    #[retry] [fn simple]
    #[retry(when = |_| true)] [fn hooked]
    #[retry] [async fn awaited]
    #[retry(timeout = "1s", breaker = "edition")] [async fn guarded]
}

#[retry(max = gen, clone(gen))]
pub fn with_arguments(log: &Shared<&'static str>, runs: &mut u32, gen: u32) -> Option<()> {
    *runs += gen;
    let _local = Noisy(log, "local");
    Noisy(log, "temporary").some()
}

#[retry]
#[allow(clippy::manual_async_fn)]
pub fn returned<'a>(log: &'a Shared<&'static str>) -> impl Future<Output = Option<()>> + 'a {
    async move {
        let _local = Noisy(log, "local");
        Noisy(log, "temporary").some()
    }
}
