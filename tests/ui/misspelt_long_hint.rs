use retry_runtime::retrying;

fn main() {
    let _ = retrying!(long_hint = "clamb", || std::fs::read("a"));
}
