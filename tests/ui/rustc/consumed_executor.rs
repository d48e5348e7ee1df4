use retry_runtime::retry;

trait Executor {}

impl Executor for &str {}

fn execute(_: impl Executor) -> std::io::Result<()> {
    Ok(())
}

#[retry]
fn save(db: impl Executor) -> std::io::Result<()> {
    execute(db)
}

fn main() {
    let _ = save("db");
}
