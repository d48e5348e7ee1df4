use retry_runtime::retry;

#[retry(base = "5M")]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
