use retry_runtime::retry;

#[retry(jiter = "full")]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
