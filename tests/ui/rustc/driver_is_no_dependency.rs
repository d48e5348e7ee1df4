retry_runtime::error_class!(pub Retryable, drivers(redis));

#[retry_runtime::retry(on = Retryable)]
pub fn load() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
