use retry_macros::retry_without_std as retry;

#[retry(attempt = attempt)]
fn read() -> Option<u8> {
    Some(attempt.number() as u8)
}

fn main() {
    let _ = read();
}
