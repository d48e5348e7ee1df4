use retry_runtime::retrying;

fn main() {
    let _ = retrying!(endless = true, || Some(()));
}
