use retry_runtime::retry;

#[retry(base = pause)]
fn save(pause: u64) -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save(1);
}
