//! Instructions for one first-try success, one waiting call and one key, by running itself under callgrind.

use std::process::Command;

use retry_benches::guarded::{GUARDED, GUARDED_ASYNC};
use retry_benches::middleware::{REQWEST, TOWER};
use retry_benches::permits::PERMITS;
use retry_benches::scale::{SIZES, WORKLOADS};
use retry_benches::{ASYNC, SYNC, Subject, repeat};

const GROUPS: [(&str, &[Subject]); 7] = [
    ("sync", &SYNC),
    ("async", &ASYNC),
    ("breaker and budget", &GUARDED),
    ("a permit", &PERMITS),
    ("a tower layer", &TOWER),
    ("a reqwest middleware", &REQWEST),
    ("async, breaker and budget", &GUARDED_ASYNC),
];
const CALLS: usize = 100_000;

fn main() {
    let arguments: Vec<usize> = std::env::args().skip(1).map(|number| number.parse().unwrap()).collect();
    match arguments[..] {
        [group, subject, calls] => repeat(GROUPS[group].1[subject].1, calls as u64),
        [workload, size] => WORKLOADS[workload].1(size as u32),
        _ => report(),
    }
}

/// Each figure is the difference between two runs, which leaves out the start of the process.
fn report() {
    for (group, (title, subjects)) in GROUPS.iter().enumerate() {
        let per_call = |subject| (count(&[group, subject, 2 * CALLS]) - count(&[group, subject, CALLS])) / CALLS as f64;
        let bare = per_call(0);
        println!("{title}: the bare call and its loop take {bare:.0} instructions");
        for (subject, (name, _)) in subjects.iter().enumerate().skip(1) {
            println!("  {name:<22} {:+.0}", per_call(subject) - bare);
        }
    }
    for (workload, (title, _)) in WORKLOADS.iter().enumerate() {
        for size in SIZES {
            let each = (count(&[workload, size as usize]) - count(&[workload, 0])) / f64::from(size);
            println!("{size} {title}: {each:.0} instructions each");
        }
    }
}

fn count(arguments: &[usize]) -> f64 {
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--tool=callgrind", "--callgrind-out-file=/dev/null"]).arg(std::env::current_exe().unwrap());
    let output = valgrind.args(arguments.iter().map(usize::to_string)).output().expect("valgrind is installed");
    assert!(output.status.success());
    let report = String::from_utf8(output.stderr).unwrap();
    report.lines().find_map(|line| line.split_once("Collected :")).unwrap().1.trim().parse().unwrap()
}
