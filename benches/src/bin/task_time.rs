//! CPU time over the bare call with `timeout`, `deadline`, `breaker` and `budget`, in tokio tasks.

use retry_benches::in_a_task::nanos_on;

const ROUNDS: usize = 15;

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() {
    for threads in [1, 2] {
        // Each round has all three, so that they meet the same machine.
        let rounds = [(); ROUNDS].map(|()| nanos_on(threads));
        let extra = rounds.map(|[bare, ours, peers]| (ours - bare, peers - bare));
        println!(
            "threads: {threads}; ours +{:.0} ns, the peers +{:.0} ns, ours to theirs {:.2}",
            median(extra.iter().map(|(ours, _)| *ours)),
            median(extra.iter().map(|(_, peers)| *peers)),
            median(extra.iter().map(|(ours, peers)| ours / peers)),
        );
    }
}
