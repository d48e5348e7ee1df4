use retry_runtime::retrying;

struct MyError;

impl MyError {
    fn is_temporary(&self) -> bool {
        true
    }
}

fn step() -> Result<u32, MyError> {
    Err(MyError)
}

async fn run() -> Result<u32, MyError> {
    retrying!(when = |error| error.is_temporary(), async || Ok(step()? + 1)).await
}

fn main() {
    let _ = run();
}
