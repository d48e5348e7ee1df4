use retry_runtime::retry;

#[retry(factor = 0.5)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
