use retry_runtime::retrying;

fn main() {
    let _ = retrying!(transaction(tx = begin()?), idempotent = true, || client.request(Method::PATCH, "/order").send());
}
