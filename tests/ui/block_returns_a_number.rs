use retry_runtime::retrying;

fn main() {
    let _ = retrying!(|| -> u32 { 1 });
}
