use retry_runtime::retry;

#[retry(on_retry = async |_, _| {})]
async fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
