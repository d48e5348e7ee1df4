use retry_macros::retry_without_std as retry;

#[retry(sleep = |_| {})]
fn read() -> Option<u8> {
    None
}

fn main() {
    let _ = read();
}
