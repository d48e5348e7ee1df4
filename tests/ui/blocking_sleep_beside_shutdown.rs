use retry_runtime::retry;

#[retry(sleep = std::thread::sleep, shutdown = &STOP)]
fn read() -> Option<u8> {
    None
}

fn main() {
    let _ = read();
}
