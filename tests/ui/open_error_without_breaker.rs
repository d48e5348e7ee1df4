use retry_runtime::retry;

#[retry(open_error = |open| open.to_string())]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
