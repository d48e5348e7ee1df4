use retry_runtime::retry;

#[retry(delay = "1s")]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
