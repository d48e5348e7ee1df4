use retry_macros::retry_without_std as retry;

#[retry(jitter = "none")]
fn read() -> Option<u8> {
    None
}

fn main() {
    let _ = read();
}
