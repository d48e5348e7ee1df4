use retry_runtime::resuming;

fn main() {
    let _ = resuming!(transaction(tx = ()), from = 0, next = |at, _| *at += 1, |at| open(at));
}
