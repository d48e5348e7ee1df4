#[retry_runtime::retry(until = |is_done| *is_done)]
pub fn poll() -> Result<bool, String> {
    Ok(false)
}

fn main() {}
