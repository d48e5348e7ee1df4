use retry_runtime::retrying;

fn main() {
    let _ = retrying!(max = "always", || std::fs::read("a"));
}
