use retry_runtime::retrying;

fn main() {
    let _ = retrying!(|attempt, error| std::fs::read("a"));
}
