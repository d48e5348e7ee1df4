use retry_runtime::retry;

#[retry(on = error if error.is_empty())]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
