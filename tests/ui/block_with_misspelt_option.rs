use retry_runtime::retrying;

fn main() {
    let _ = retrying!(jiter = "none", || std::fs::read("a"));
}
