use retry_runtime::resuming;

fn main() {
    let _ = resuming!(on_doubt = |_| Ok(0), from = 0, next = |at, _| *at += 1, |at| open(at));
}
