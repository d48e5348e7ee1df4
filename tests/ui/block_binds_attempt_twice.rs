use retry_runtime::retrying;

fn main() {
    let _ = retrying!(attempt = this, |attempt| std::fs::read("a"));
}
