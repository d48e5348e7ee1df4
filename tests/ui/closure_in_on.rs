use retry_runtime::retry;

#[retry(on = |error| true)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
