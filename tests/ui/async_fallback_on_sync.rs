use retry_runtime::retry;

#[retry(fallback = async |_| Ok(()))]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
