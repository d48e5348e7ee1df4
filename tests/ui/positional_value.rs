use retry_runtime::retry;

#[retry(3)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
