use retry_runtime::retry;

#[retry(on = E::A(c) | E::B(c) if *c > 1)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
