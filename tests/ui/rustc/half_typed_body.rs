use retry_runtime::retry;

#[retry]
fn save(order: &str) -> Result<usize, String> {
    let _ = order.;
    Ok(0)
}

fn main() {
    let _ = save("");
}
