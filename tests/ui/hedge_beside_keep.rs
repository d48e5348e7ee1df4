use retry_runtime::retry;

#[retry(hedge = "50ms", keep(page))]
async fn load(mut page: u8) -> Option<u8> {
    page += 1;
    Some(page)
}

fn main() {
    let _ = load;
}
