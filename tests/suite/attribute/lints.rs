//! Generated code raises no lint, however strict the user is. The compiler and clippy make the
//! assertions that matter; `ui/rustc/warnings_survive.rs` shows the other direction.

#![forbid(
    unsafe_code,
    unused,
    unreachable_code,
    nonstandard_style,
    rust_2018_idioms,
    let_underscore_drop
)]
#![forbid(
    trivial_casts,
    unused_qualifications,
    unused_results,
    unreachable_patterns,
    single_use_lifetimes
)]
#![deny(
    clippy::pedantic,
    clippy::nursery,
    clippy::unwrap_used,
    clippy::unreachable
)]

use std::io::{self, ErrorKind};
use std::time::Duration;

use retry_runtime::on::Transient;
use retry_runtime::{Policy, RetryInfo};
use support::retry;

const POLICY: Policy = Policy::new().base(Duration::ZERO);

fn is_wanted(error: &io::Error) -> bool {
    error.kind() != ErrorKind::NotFound
}

fn report(error: &io::Error, info: &RetryInfo) {
    println!("{error} {}", info.attempt());
}

#[rustfmt::skip]
#[retry]
fn one_line(text: &str) -> Option<u8> { text.parse().ok() }

#[rustfmt::skip]
#[retry]
async fn one_line_async(text: &str) -> Option<u8> { std::future::ready(text.parse().ok()).await }

/// Has docs.
#[retry(
    max = 1_000_000,
    base = "1m 30s",
    factor = 1.5,
    jitter = "20%",
    clone(text),
    keep(sink)
)]
fn consumes(text: String, sink: &mut Vec<Vec<u8>>) -> Option<usize> {
    const FIRST: usize = 0;
    sink.push(text.into_bytes());
    sink.get(FIRST).map(Vec::len)
}

#[retry(
    policy = POLICY,
    max = retries,
    on = Transient | ErrorKind::Other,
    except = (ErrorKind::NotFound | ErrorKind::InvalidData),
    when = is_wanted,
    until = |length| *length > 0,
    timeout = "1s",
    breaker = "db",
    key = text,
    budget = "db",
    nested = "inner",
    attempt = attempt,
    clone(text),
    keep(runs),
    on_retry = report,
    chaos_error = io::Error::other,
    fallback = async |_| { Ok(0) }
)]
async fn everything(mut text: String, mut runs: u32, retries: u32) -> io::Result<usize> {
    use std::future::ready;

    runs += attempt.number();
    text.push_str(&runs.to_string());
    ready(Ok(text.len())).await
}

#[test]
fn strictly_linted_functions_run() {
    assert_eq!(one_line("1"), Some(1));
    assert_eq!(futures::executor::block_on(one_line_async("1")), Some(1));
    assert_eq!(consumes("ab".to_owned(), &mut Vec::new()), Some(2));
    assert_eq!(
        futures::executor::block_on(everything(String::new(), 0, 1)).ok(),
        Some(1)
    );
}
