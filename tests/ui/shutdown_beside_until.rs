use retry_runtime::retrying;

fn main() {
    let _ = retrying!(shutdown = std::future::ready(()), until = |_| true, || std::fs::read("a"));
}
