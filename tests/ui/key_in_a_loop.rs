use retry_runtime::retrying;

fn main() {
    let _ = retrying!(|attempt| {
        let key = attempt.idempotency_key().to_owned();
        orders.iter().try_for_each(|order| send(order, &key))
    });
}
