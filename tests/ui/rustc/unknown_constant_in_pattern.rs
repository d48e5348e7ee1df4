use retry_runtime::retry;

pub enum DbError {
    Busy,
    Code(u16),
}

pub const DEADLOCK: u16 = 1213;

#[retry(on = DbError::Code(DEADLOK))]
fn save() -> Result<(), DbError> {
    Ok(())
}

fn main() {
    let _ = save();
}
