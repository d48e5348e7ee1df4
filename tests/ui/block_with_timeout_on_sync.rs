use retry_runtime::retrying;

fn main() {
    let _ = retrying!(timeout = "1s", || std::fs::read("a"));
}
