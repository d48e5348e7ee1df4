use retry_runtime::retry;

#[retry(limiter = "10/s")]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
