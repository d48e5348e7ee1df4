use retry_runtime::retrying;

fn main() {
    let _ = retrying!(max = "forever", shutdown = stop, || Some(()));
}
