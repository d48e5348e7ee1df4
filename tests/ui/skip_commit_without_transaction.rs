#[retry_runtime::retry(attempt = attempt)]
pub fn dry_run() -> std::io::Result<()> {
    attempt.skip_commit();
    Ok(())
}

fn main() {}
