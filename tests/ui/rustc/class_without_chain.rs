use retry_runtime::{on::Transient, retry};

pub struct AppError(pub Box<dyn std::error::Error>);

#[retry(on = Transient)]
pub fn load() -> Result<(), AppError> {
    Ok(())
}

fn main() {}
