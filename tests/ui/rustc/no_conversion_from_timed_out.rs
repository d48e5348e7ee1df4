use retry_runtime::retry;

pub enum DbError {
    Busy,
    Code(u16),
}

#[retry(timeout = "1s")]
async fn save() -> Result<(), DbError> {
    Ok(())
}

fn main() {
    let _ = save();
}
