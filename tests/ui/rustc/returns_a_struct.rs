use retry_runtime::retry;

struct Receipt;

#[retry]
fn save() -> Receipt {
    Receipt
}

fn main() {
    let _ = save();
}
