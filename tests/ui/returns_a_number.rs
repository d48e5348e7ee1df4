use retry_runtime::retry;

#[retry]
fn save() -> u32 {
    7
}

fn main() {
    let _ = save();
}
