use retry_runtime::retry;

#[retry(timeout = "0s")]
async fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
