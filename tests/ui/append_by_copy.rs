use retry_runtime::retry;

#[retry]
fn join(from: &str, to: &str) -> std::io::Result<u64> {
    let mut whole = File::options().append(true).open(to)?;
    std::io::copy(&mut File::open(from)?, &mut whole)
}

fn main() {}
