use retry_runtime::retry;

#[retry(hedge = "5ms", max = 0)]
async fn load() -> Option<u8> {
    None
}

fn main() {
    let _ = load;
}
