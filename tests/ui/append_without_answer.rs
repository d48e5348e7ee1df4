use retry_runtime::retry;

#[retry]
fn record(path: &str, line: &str) -> std::io::Result<()> {
    let file = OpenOptions::new().write(true).append(true).open(path)?;
    let mut log = BufWriter::new(file);
    writeln!(log, "{line}")?;
    notify()
}

#[retry]
async fn add(path: &str, bytes: &[u8]) -> std::io::Result<()> {
    File::options().append(true).open(path).await?.write_all(bytes).await
}

#[retry]
fn join(from: &str, to: &str) -> std::io::Result<u64> {
    let mut whole = File::options().append(true).open(to)?;
    std::io::copy(&mut File::open(from)?, &mut whole)
}

fn main() {}
