#[retry_runtime::retry(map_err = |error, _| error)]
pub fn find() -> Option<()> {
    None
}

fn main() {}
