use std::io;

use retry_runtime::resuming;

fn numbers() -> impl Iterator<Item = io::Result<u32>> {
    resuming!(from = 0, next = |at, _| *at += 1, move |at| Ok((at..9).map(io::Result::Ok)))
}

fn main() {
    let _ = numbers();
}
