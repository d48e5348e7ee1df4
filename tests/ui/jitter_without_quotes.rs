use retry_runtime::retry;

#[retry(jitter = full)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
