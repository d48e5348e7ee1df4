use retry_runtime::retry;

#[retry(times = 3)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
