//! Runs an example, and presses Ctrl-C.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Sends a real SIGINT once it prints a line that ends in `cue`. Gives all of its lines, and how
/// long it took to exit.
pub fn interrupt_at(program: &mut Command, cue: &str) -> (Vec<String>, Duration) {
    let mut process = program.stdout(Stdio::piped()).spawn().unwrap();
    let (mut lines, mut sent) = (Vec::new(), None);
    for line in BufReader::new(process.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap)
    {
        if sent.is_none() && line.ends_with(cue) {
            sent = Some(Instant::now());
            assert!(
                Command::new("sh")
                    .args(["-c", &format!("kill -INT {}", process.id())])
                    .status()
                    .unwrap()
                    .success()
            );
        }
        lines.push(line);
    }
    assert!(
        process.wait().unwrap().code().is_some(),
        "it should exit by itself"
    );
    let time = sent.expect("the cue should come").elapsed();
    println!("exited {time:.1?} after SIGINT");
    (lines, time)
}
