use retry_runtime::retrying;

fn main() {
    let _ = retrying!(shutdown = 1 > 2, || std::fs::read("a"));
}
