use retry_runtime::retry;

#[retry(limiter = "api")]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
