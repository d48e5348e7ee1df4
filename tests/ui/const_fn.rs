use retry_runtime::retry;

#[retry]
const fn save() -> Result<(), u8> {
    Ok(())
}

fn main() {
    let _ = save();
}
