use retry_runtime::retry;

#[retry(max_retries = 3)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
