use retry_runtime::retry;

#[retry(base = "500")]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
