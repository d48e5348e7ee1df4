use retry_runtime::commit;

async fn send() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = commit!(send());
}
