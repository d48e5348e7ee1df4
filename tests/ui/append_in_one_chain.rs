use retry_runtime::retry;

#[retry]
async fn add(path: &str, bytes: &[u8]) -> std::io::Result<()> {
    File::options().append(true).open(path).await?.write_all(bytes).await
}

fn main() {}
