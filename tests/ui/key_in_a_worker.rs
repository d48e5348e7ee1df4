use retry_runtime::retrying;

fn main() {
    let _ = retrying!(worker = true, |attempt| send(attempt.idempotency_key()));
}
