use retry_runtime::retry;

pub enum DbError {
    Busy,
    Code(u16),
}

#[retry(on = std::io::Error)]
fn save() -> Result<(), DbError> {
    Ok(())
}

fn main() {
    let _ = save();
}
