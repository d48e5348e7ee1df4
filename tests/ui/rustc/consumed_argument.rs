use retry_runtime::retry;

#[retry]
fn save(order: String) -> Result<Vec<u8>, String> {
    let bytes = order.into_bytes();
    Ok(bytes)
}

fn main() {
    let _ = save(String::new());
}
