use retry_runtime::retrying;

fn main() {
    let _ = retrying!(base = "1s", backoff = |_| std::time::Duration::ZERO, || std::fs::read("a"));
}
