use retry_runtime::retry;

#[retry(attempts = 0)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
