use retry_runtime::retry;

#[retry(hedge = "50ms")]
async fn load(rows: &mut Vec<u8>) -> Option<u8> {
    rows.push(1);
    rows.pop()
}

fn main() {
    let _ = load;
}
