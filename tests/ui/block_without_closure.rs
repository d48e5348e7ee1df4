use retry_runtime::retrying;

fn main() {
    let _ = retrying!(max = 3, std::fs::read("a"));
}
