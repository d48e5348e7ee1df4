//! Instructions for one first-try success, one waiting call and one key, by running itself under
//! callgrind.

use std::process::Command;

use retry_benches::failing::{CHAIN, JITTERED, LOGGED, OWN_TYPE, PERMANENT, RETRIED};
use retry_benches::guarded::{GUARDED, GUARDED_ASYNC};
use retry_benches::in_a_task::{LIMITED, NEW_TASKS, SERVICE};
use retry_benches::middleware::{MANY_HEADERS, REQWEST, TOWER};
use retry_benches::permits::PERMITS;
use retry_benches::scale::{SIZES, WORKLOADS};
use retry_benches::streams::STREAMS;
use retry_benches::writes::WRITES;
use retry_benches::{ASYNC, Calls, SYNC, Subject, repeat};

enum Group {
    Each(&'static [Subject]),
    Many(&'static [Calls]),
}

const GROUPS: [(&str, Group); 19] = [
    (
        "timeout, deadline, breaker and budget, in a task",
        Group::Many(&SERVICE),
    ),
    ("the same with a limiter", Group::Many(&LIMITED)),
    ("a permanent error", Group::Each(&PERMANENT)),
    ("two attempts that fail", Group::Each(&RETRIED)),
    ("sync", Group::Each(&SYNC)),
    ("async", Group::Each(&ASYNC)),
    ("breaker and budget", Group::Each(&GUARDED)),
    ("async, breaker and budget", Group::Each(&GUARDED_ASYNC)),
    ("an item of a stream", Group::Many(&STREAMS)),
    ("a permit", Group::Each(&PERMITS)),
    ("a tower layer", Group::Each(&TOWER)),
    ("a reqwest middleware", Group::Each(&REQWEST)),
    (
        "the first group, with a new task for each call",
        Group::Many(&NEW_TASKS),
    ),
    (
        "a permanent error of the user's own type",
        Group::Each(&OWN_TYPE),
    ),
    ("failures, with a log subscriber", Group::Many(&LOGGED)),
    ("writes and layers", Group::Each(&WRITES)),
    (
        "two failed attempts, with a jittered wait",
        Group::Each(&JITTERED),
    ),
    (
        "a permanent error in a box, with three links",
        Group::Each(&CHAIN),
    ),
    (
        "a tower layer, with twelve headers each way",
        Group::Each(&MANY_HEADERS),
    ),
];
const CALLS: usize = 20_000;

impl Group {
    fn names(&self) -> Vec<&'static str> {
        match self {
            Self::Each(subjects) => subjects.iter().map(|(name, _)| *name).collect(),
            Self::Many(subjects) => subjects.iter().map(|(name, _)| *name).collect(),
        }
    }

    fn run(&self, subject: usize, calls: u64) {
        match self {
            Self::Each(subjects) => repeat(subjects[subject].1, calls),
            Self::Many(subjects) => subjects[subject].1(calls),
        }
    }
}

fn main() {
    let arguments: Vec<usize> = std::env::args()
        .skip(1)
        .map(|number| number.parse().unwrap())
        .collect();
    match arguments[..] {
        [group, subject, calls] => GROUPS[group].1.run(subject, calls as u64),
        [workload, size] => WORKLOADS[workload].1(size as u32),
        [group] => report_group(group),
        _ => report(),
    }
}

/// Each figure is the difference between two runs, which leaves out the start of the process.
fn report_group(group: usize) {
    let per_call = |subject| {
        (count(&[group, subject, 2 * CALLS]) - count(&[group, subject, CALLS])) / CALLS as f64
    };
    let ((title, subjects), bare) = (&GROUPS[group], per_call(0));
    println!("{title}: the bare call and its loop take {bare:.0} instructions");
    for (subject, name) in subjects.names().into_iter().enumerate().skip(1) {
        println!("  {name:<22} {:+.0}", per_call(subject) - bare);
    }
}

fn report() {
    (0..GROUPS.len()).for_each(report_group);
    for (workload, (title, _)) in WORKLOADS.iter().enumerate() {
        for size in SIZES {
            let each =
                (count(&[workload, size as usize]) - count(&[workload, 0])) / f64::from(size);
            println!("{size} {title}: {each:.0} instructions each");
        }
    }
}

fn count(arguments: &[usize]) -> f64 {
    let mut valgrind = Command::new("valgrind");
    valgrind
        .args(["--tool=callgrind", "--callgrind-out-file=/dev/null"])
        .arg(std::env::current_exe().unwrap());
    let output = valgrind
        .args(arguments.iter().map(usize::to_string))
        .output()
        .expect("valgrind is installed");
    assert!(output.status.success());
    let report = String::from_utf8(output.stderr).unwrap();
    report
        .lines()
        .find_map(|line| line.split_once("Collected :"))
        .unwrap()
        .1
        .trim()
        .parse()
        .unwrap()
}
