use retry_runtime::retry;

#[retry(when = |error| error.len())]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
