//! What the test files share.

use std::io;
use std::pin::Pin;
use std::process::Command;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

pub use both::{alone, also_as_block, as_block, both};
pub use rand::RngExt;
use rand::SeedableRng;
pub use rand::rngs::Xoshiro256PlusPlus as Rng;
// The tests of chaos switch its feature on for the whole workspace. This is the macro that everyone
// else gets.
#[cfg(not(feature = "chaos-expansion"))]
pub use retry_macros::{resuming, retry, retrying};
pub use retry_runtime::commit;
use retry_runtime::events::{Event, Reason};
pub use retry_runtime::testing::Sandbox;
#[cfg(feature = "chaos-expansion")]
pub use retry_runtime::{resuming, retry, retrying};

/// A service that refuses its first requests, and counts them all.
pub struct Flaky {
    failures: u32,
    runs: AtomicU32,
}

impl Flaky {
    pub const fn failing(failures: u32) -> Self {
        Self {
            failures,
            runs: AtomicU32::new(0),
        }
    }

    pub const fn dead() -> Self {
        Self::failing(u32::MAX)
    }

    /// Gives the number of this request, which is also the text of its error.
    pub fn call(&self) -> io::Result<u32> {
        let run = self.runs.fetch_add(1, SeqCst) + 1;
        if run > self.failures {
            Ok(run)
        } else {
            Err(io::Error::new(
                io::ErrorKind::ConnectionRefused,
                run.to_string(),
            ))
        }
    }

    pub fn runs(&self) -> u32 {
        self.runs.load(SeqCst)
    }
}

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn rng(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}

/// Why each call in the sandbox ended, in order.
pub fn reasons(sandbox: &Sandbox) -> Vec<Reason> {
    let reason = |event| match event {
        Event::End { reason, .. } => Some(reason),
        _ => None,
    };
    sandbox.events().into_iter().filter_map(reason).collect()
}

/// What a limiter that is named "api" is set to.
pub fn api_limiter(config: retry_runtime::LimiterConfig) -> retry_runtime::Limiter {
    retry_runtime::Limiter::named("api")
        .configure(config)
        .clone()
}

pub fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

pub fn assert_send<T: Send>(value: T) -> T {
    value
}

/// What `#[alone]` calls. Unless this is the test's own process, it runs the test in one and
/// returns `true`.
pub fn ran_in_own_process(path_of_inner_item: &str) -> bool {
    const MARK: &str = "RETRY_TEST_IS_ALONE";
    if std::env::var_os(MARK).is_some() {
        return false;
    }
    let path: Vec<_> = path_of_inner_item
        .split("::")
        .filter(|part| *part != "{{closure}}")
        .collect();
    let test = path[1..path.len() - 1].join("::");
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child
        .args([&test, "--exact", "--include-ignored", "--nocapture"])
        .env(MARK, "1")
        .output()
        .unwrap();
    let (out, errors) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    assert!(
        output.status.success() && out.contains("ok. 1 passed"),
        "{}\n{out}\n{errors}",
        output.status
    );
    true
}

/// A list that closures and threads can add to.
pub struct Shared<T>(Arc<Mutex<Vec<T>>>);

impl<T> Shared<T> {
    pub fn push(&self, item: T) {
        self.0.lock().unwrap().push(item);
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl io::Write for Shared<u8> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
