use retry_runtime::retry;

#[retry(limiter_key = 1)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
