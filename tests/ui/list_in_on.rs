use retry_runtime::retry;

#[retry(on = [A, B])]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
