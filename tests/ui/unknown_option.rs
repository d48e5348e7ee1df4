use retry_runtime::retry;

#[retry(colour = "red")]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
