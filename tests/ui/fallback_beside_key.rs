use retry_runtime::retry;

#[retry(attempt = attempt, fallback = |_| Some(0))]
fn pay() -> Option<usize> {
    Some(attempt.idempotency_key().len())
}

fn main() {
    pay();
}
