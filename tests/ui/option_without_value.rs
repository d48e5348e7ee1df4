use retry_runtime::retry;

#[retry(jitter)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
