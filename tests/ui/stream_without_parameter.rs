use retry_runtime::resuming;

fn main() {
    let _ = resuming!(from = 0, next = |at, _| *at += 1, || open());
}
