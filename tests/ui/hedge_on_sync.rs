use retry_runtime::retry;

#[retry(hedge = "50ms")]
fn load() -> Option<u8> {
    None
}

fn main() {
    let _ = load;
}
