use retry_runtime::retry;

#[retry(limiter = "api", key = 1)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
