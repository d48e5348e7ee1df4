use retry_runtime::retry;

#[retry]
async fn save() -> Result<u32, String> {
    let id = "seven";
    Ok(id)
}

fn main() {
    let _ = save();
}
