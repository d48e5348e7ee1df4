use retry_runtime::retry;

pub enum DbError {
    Busy,
    Code(u16),
}

#[retry(breaker = "db")]
fn save() -> Result<(), DbError> {
    Ok(())
}

fn main() {
    let _ = save();
}
