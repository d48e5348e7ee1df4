use retry_runtime::retrying;

fn main() {
    let _ = retrying!(log = "off", || std::fs::read("a"));
}
