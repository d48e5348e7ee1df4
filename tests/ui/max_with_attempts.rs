use retry_runtime::retry;

#[retry(max = 3, attempts = 4)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
