use retry_runtime::retry;

#[retry(base = "2s", cap = "1s")]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
