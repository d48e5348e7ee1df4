use retry_runtime::retry;

pub use retry_runtime::on::ConnectionError;

#[retry(on = ConectionError)]
fn save() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = save();
}
