use retry_runtime::retry;

#[retry(cost = 5)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
