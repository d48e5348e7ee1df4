//! `check_retries`: runs a scenario under each fault that it could meet.

mod errors;
mod finding;
mod run;
mod schedule;
mod search;

use std::fmt::Debug;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use super::chaos::trial::Trial;
use crate::engine::pattern::Pattern;
use crate::engine::sync::lock;
use search::check;

/// Tells whether the `#[retry]` functions that `scenario` calls are safe to retry.
///
/// The scenario makes a fresh world, does its work, and returns what must come out the same. It is
/// run without a fault, and then with [each fault in each
/// attempt](crate::guide::testing#the-check). That includes the calls in other tasks of its tokio
/// runtime, such as a server's handlers. Backoffs and rates are skipped, and real servers work.
///
/// It cannot see an effect that the scenario does not return, nor a race.
///
/// # Panics
///
/// With the first finding, in words. Also if the scenario cannot be checked: it fails or varies
/// without a fault, makes no retried call, has one that cannot be given a fault which it retries,
/// or needs more than 10,000 runs.
///
/// ```
/// use std::{cell::Cell, io};
/// use retry_runtime::{retry, testing::check_retries};
///
/// #[retry]
/// async fn set(balance: &Cell<u32>, amount: u32) -> io::Result<()> {
///     balance.set(amount); // with `balance.get() + amount`, the check panics
///     Ok(())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// check_retries(async || {
///     let balance = Cell::new(0);
///     set(&balance, 100).await?;
///     io::Result::Ok(balance.get())
/// })
/// .await;
/// # }
/// ```
pub async fn check_retries<T: PartialEq + Debug, E: Debug>(
    scenario: impl AsyncFnMut() -> Result<T, E>,
) {
    if let Err(finding) = check(scenario).await {
        panic!("{finding}");
    }
}

/// [`check_retries`] for a plain closure.
///
/// # Panics
///
/// As that does.
///
/// ```should_panic
/// use retry_runtime::{retry, testing::check_retries_blocking};
///
/// #[retry]
/// fn add(balance: &mut u32, amount: u32) -> std::io::Result<u32> {
///     *balance += amount;
///     Ok(*balance)
/// }
///
/// check_retries_blocking(|| add(&mut 0, 100)); // 200, after a lost reply
/// ```
#[track_caller]
pub fn check_retries_blocking<T: PartialEq + Debug, E: Debug>(
    mut scenario: impl FnMut() -> Result<T, E>,
) {
    let mut checking = pin!(check(async || scenario()));
    loop {
        match checking
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            Poll::Ready(Ok(())) => return,
            Poll::Ready(Err(finding)) => panic!("{finding}"),
            // It only ever waits for another check's run on the same runtime.
            Poll::Pending => std::thread::yield_now(),
        }
    }
}

/// Has the check give no faults to the function of this name, or to all that match a `prefix*`.
///
/// Call it inside the scenario. It is for a function that the check cannot test, or that only sets
/// the scene.
///
/// ```
/// use retry_runtime::retry;
/// use retry_runtime::testing::{check_retries_blocking, leave_out};
///
/// #[retry(name = "fixtures::load")]
/// fn load() -> Result<u32, String> {
///     Ok(7)
/// }
///
/// #[retry]
/// fn double(number: u32) -> std::io::Result<u32> {
///     Ok(2 * number)
/// }
///
/// check_retries_blocking(|| {
///     leave_out("fixtures::*");
///     double(load().unwrap())
/// });
/// ```
pub fn leave_out(name: &str) {
    if let Some(trial) = Trial::current() {
        lock(&trial).left_out.push(Pattern::new(name));
    }
}
