use retry_runtime::retry;

#[retry(sleep = |wait| std::future::ready(wait))]
fn read() -> Option<u8> {
    None
}

fn main() {
    let _ = read();
}
