use retry_runtime::{on::Transient, retrying};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    retrying!(on = Transient, || Ok(std::fs::read("a")?.len()))?;
    Ok(())
}
