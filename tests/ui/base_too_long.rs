use retry_runtime::retry;

#[retry(base = "31d")]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
