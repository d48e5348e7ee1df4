use retry_runtime::retry;

#[retry(limiter = "api", cost = -1)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
