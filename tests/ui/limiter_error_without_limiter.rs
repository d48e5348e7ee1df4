use retry_runtime::retry;

#[retry(limiter_error = |refusal| refusal.to_string())]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
