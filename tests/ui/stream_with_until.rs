use retry_runtime::resuming;

fn main() {
    let _ = resuming!(until = |_| true, from = 0, next = |at, _| *at += 1, |at| open(at));
}
