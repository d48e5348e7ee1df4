use retry_runtime::retry;

#[retry(hedge = "5s", timeout = "1s")]
async fn load() -> Option<u8> {
    None
}

fn main() {
    let _ = load;
}
