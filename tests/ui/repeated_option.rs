use retry_runtime::retry;

#[retry(max = 3, max = 5)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
