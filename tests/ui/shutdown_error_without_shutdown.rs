use retry_runtime::retrying;

fn main() {
    let _ = retrying!(shutdown_error = || std::io::Error::other("stopped"), || std::fs::read("a"));
}
