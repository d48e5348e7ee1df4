use retry_runtime::retry;

#[retry(sleep = "1s")]
fn read() -> Option<u8> {
    None
}

fn main() {
    let _ = read();
}
