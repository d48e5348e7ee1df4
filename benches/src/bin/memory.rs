//! Sizes of futures, allocations, and how time and memory grow with waiting calls and with keys.

use std::time::Instant;

use allocation_counter::measure;
use retry_benches::guarded::{GUARDED, GUARDED_ASYNC};
use retry_benches::permits::PERMITS;
use retry_benches::scale::{SIZES, WORKLOADS};
use retry_benches::{ASYNC, SYNC, future_sizes, others, repeat};

fn main() {
    let sizes = future_sizes();
    println!("size of the future: the bare one has {} bytes", sizes[0]);
    for ((name, _), size) in ASYNC.iter().zip(sizes).skip(1) {
        println!("  {name:<22} {:+}", size - sizes[0]);
    }

    let [bare, ours, peers] = retry_benches::in_a_task::future_sizes();
    println!(
        "with timeout, deadline, breaker and budget: {ours} bytes; the peers' has {peers}, the \
         bare one {bare}"
    );

    println!("allocations in 1,000 calls, after 1,000 to warm up");
    for (name, subject) in [
        &SYNC[1..],
        &ASYNC[1..],
        &GUARDED[1..],
        &GUARDED_ASYNC[1..],
        &PERMITS[1..],
        &others(),
    ]
    .concat()
    {
        repeat(subject, 1_000);
        println!(
            "  {name:<22} {}",
            measure(|| repeat(subject, 1_000)).count_total
        );
    }

    for (title, run) in WORKLOADS {
        for count in SIZES {
            let timed = |_| {
                let start = Instant::now();
                run(count);
                start.elapsed()
            };
            let (time, bytes) = (
                (0..9).map(timed).min().unwrap(),
                measure(|| run(count)).bytes_max,
            );
            println!(
                "{count} {title}: {:?} and {} bytes each",
                time / count,
                bytes / u64::from(count)
            );
        }
    }
}
