use retry_runtime::retry;

#[retry(backoff = "quadratic")]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
