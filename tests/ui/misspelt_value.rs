use retry_runtime::retry;

#[retry(jitter = "ful")]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
