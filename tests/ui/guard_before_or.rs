use retry_runtime::retry;

#[retry(on = E::A(c) if *c > 1 | E::Busy)]
fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = save();
}
