#![deny(unused_must_use)]

use retry_runtime::retry;

#[retry(attempt = attempt)]
fn pay() -> Option<()> {
    attempt.committing();
    Some(())
}

fn main() {
    pay();
}
