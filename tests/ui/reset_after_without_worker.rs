use retry_runtime::retrying;

fn main() {
    let _ = retrying!(reset_after = "1m", || Some(()));
}
