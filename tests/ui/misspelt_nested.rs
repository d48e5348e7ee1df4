use retry_runtime::retry;

#[retry(nested = "outter")]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
