use retry_runtime::retrying;

fn main() {
    let _ = retrying!(|attempt| {
        client.post("/charges").header("Idempotency-Key", attempt.idempotency_key()).send()?;
        client.post("/receipts").send()
    });
}
