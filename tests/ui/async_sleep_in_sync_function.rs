use retry_runtime::retry;

#[retry(sleep = async |_| {})]
fn read() -> Option<u8> {
    None
}

fn main() {
    let _ = read();
}
