use retry_runtime::retry;

#[retry(max_delay = "1s")]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
