use retry_runtime::retry;

#[retry(limiter = "api", cost = 3.0 / 2.0)]
fn save() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = save();
}
