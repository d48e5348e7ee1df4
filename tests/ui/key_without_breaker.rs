use retry_runtime::retry;

#[retry(key = 1)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
