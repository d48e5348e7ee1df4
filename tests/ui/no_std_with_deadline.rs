use retry_macros::retry_without_std as retry;

#[retry(deadline = "1s")]
fn read() -> Option<u8> {
    None
}

fn main() {
    let _ = read();
}
