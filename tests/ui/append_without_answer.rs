use retry_runtime::retry;

#[retry]
fn record(path: &str, line: &str) -> std::io::Result<()> {
    let file = OpenOptions::new().write(true).append(true).open(path)?;
    let mut log = BufWriter::new(file);
    writeln!(log, "{line}")?;
    notify()
}

fn main() {}
