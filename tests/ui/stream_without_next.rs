use retry_runtime::resuming;

fn main() {
    let _ = resuming!(from = 0, |at| open(at));
}
