use retry_runtime::retry;

pub enum DbError {
    Busy,
    Code(u16),
}

#[retry(on = DbError::Busy)]
fn save() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = save();
}
