use retry_runtime::retry;

#[retry]
fn save() -> impl Future<Output = Result<(), String>> {
    std::future::ready(Ok(()))
}

fn main() {
    let _ = save();
}
