//! Instructions for one first-try success, by running itself under callgrind.

use std::process::Command;

use retry_benches::{ASYNC, GUARDED, SYNC, Subject, repeat};

const GROUPS: [(&str, &[Subject]); 3] = [("sync", &SYNC), ("async", &ASYNC), ("breaker and budget", &GUARDED)];
const CALLS: u64 = 100_000;

fn main() {
    let arguments: Vec<usize> = std::env::args().skip(1).map(|number| number.parse().unwrap()).collect();
    if let [group, subject, calls] = arguments[..] {
        return repeat(GROUPS[group].1[subject].1, calls as u64);
    }
    for (group, (title, subjects)) in GROUPS.iter().enumerate() {
        // The difference between two runs leaves out the start of the process.
        let per_call = |subject| (count(group, subject, 2 * CALLS) - count(group, subject, CALLS)) / CALLS as f64;
        let bare = per_call(0);
        println!("{title}: the bare call and its loop take {bare:.0} instructions");
        for (subject, (name, _)) in subjects.iter().enumerate().skip(1) {
            println!("  {name:<22} {:+.0}", per_call(subject) - bare);
        }
    }
}

fn count(group: usize, subject: usize, calls: u64) -> f64 {
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--tool=callgrind", "--callgrind-out-file=/dev/null"]).arg(std::env::current_exe().unwrap());
    let output =
        valgrind.args([group as u64, subject as u64, calls].map(|n| n.to_string())).output().expect("valgrind");
    assert!(output.status.success());
    let report = String::from_utf8(output.stderr).unwrap();
    report.lines().find_map(|line| line.split_once("Collected :")).unwrap().1.trim().parse().unwrap()
}
