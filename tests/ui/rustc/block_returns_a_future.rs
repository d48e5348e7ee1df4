use retry_runtime::retrying;

fn main() {
    let _ = retrying!(|| std::future::ready(std::fs::read("a")));
}
