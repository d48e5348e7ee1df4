use retry_runtime::retrying;

fn main() {
    let _ = retrying!(idempotent = false, async || pool.begin().await?.commit().await);
}
