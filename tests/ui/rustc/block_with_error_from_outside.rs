use retry_runtime::retrying;

async fn length() -> std::io::Result<usize> {
    retrying!(async || Ok(std::fs::read("a")?.len())).await
}

fn main() {
    drop(length());
}
