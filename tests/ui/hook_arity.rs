use retry_runtime::retry;

#[retry(on_retry = |error| println!("{error}"))]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
