use retry_runtime::retry;

#[retry(on = std::io::Error)]
fn save() -> Option<()> {
    Some(())
}

fn main() {
    let _ = save();
}
