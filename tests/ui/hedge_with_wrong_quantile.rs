use retry_runtime::retry;

#[retry(hedge = "p999")]
async fn load() -> Option<u8> {
    None
}

fn main() {
    let _ = load;
}
