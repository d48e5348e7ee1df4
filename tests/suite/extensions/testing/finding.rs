//! Runs a check, and gives its panic as text.

/// What the check says of a scenario, which is nothing if it passes. `#[both]` leaves the second
/// form.
macro_rules! finding {
    (async || $body:expr) => {
        $crate::extensions::testing::finding::text({
            let check = retry_runtime::testing::check_retries(async || $body);
            futures::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(check)).await
        })
    };
    (|| $body:expr) => {
        $crate::extensions::testing::finding::text({
            let check = || retry_runtime::testing::check_retries_blocking(|| $body);
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(check))
        })
    };
}
pub(super) use finding;

pub(super) fn text(checked: std::thread::Result<()>) -> String {
    checked
        .err()
        .map(|panic| *panic.downcast().unwrap())
        .unwrap_or_default()
}

#[track_caller]
pub(super) fn assert_found(finding: &str, parts: &[&str]) {
    assert!(
        parts.iter().all(|part| finding.contains(part)),
        "{parts:?} in:\n{finding}"
    );
}
