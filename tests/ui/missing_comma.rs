use retry_runtime::retry;

#[retry(max = 3 base = "1s")]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
