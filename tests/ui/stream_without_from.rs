use retry_runtime::resuming;

fn main() {
    let _ = resuming!(next = |at, _| *at += 1, |at| open(at));
}
