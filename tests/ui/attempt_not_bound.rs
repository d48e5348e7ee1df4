use retry_runtime::retry;

#[retry]
fn pay() -> Option<usize> {
    Some(attempt.idempotency_key().len())
}

fn main() {
    pay();
}
