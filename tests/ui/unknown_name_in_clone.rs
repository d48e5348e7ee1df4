use retry_runtime::retry;

#[retry(clone(uri))]
fn save(mut url: String) -> Result<usize, String> {
    url.push_str("/orders");
    Ok(url.len())
}

fn main() {
    let _ = save(String::new());
}
