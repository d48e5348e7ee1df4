use retry_runtime::retry;

#[retry(backoff = "linear", factor = 3)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
