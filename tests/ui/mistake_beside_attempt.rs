use retry_runtime::retry;

#[retry(attempt = this, max_retries = 3)]
fn save() -> Result<u32, String> {
    Ok(this.number())
}

fn main() {
    let _ = save();
}
