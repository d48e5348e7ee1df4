use retry_runtime::retry;

pub enum DbError {
    Busy,
    Code(u16),
}

#[retry(on = DbError::Bussy)]
fn save() -> Result<(), DbError> {
    Ok(())
}

fn main() {
    let _ = save();
}
