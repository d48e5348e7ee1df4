use retry_runtime::retry;

#[retry(limiter = "api", rate = "10/s")]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
