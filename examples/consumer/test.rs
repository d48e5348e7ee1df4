#![cfg(unix)]

#[path = "../support/interrupt.rs"]
mod interrupt;

use std::process::Command;

use interrupt::interrupt_at;

fn consumer() -> Command {
    Command::new(env!("CARGO_BIN_EXE_consumer"))
}

#[test]
fn it_resumes_starts_its_backoff_over_and_stops_in_a_long_wait() {
    let (lines, time_to_exit) = interrupt_at(&mut consumer(), "in 6.4s");
    let waits: Vec<_> = lines
        .iter()
        .filter_map(|line| Some(line.split_once("reconnecting in ")?.1))
        .collect();
    assert_eq!(waits, ["100ms", "400ms", "100ms", "400ms", "1.6s", "6.4s"]);
    assert!(
        lines
            .iter()
            .filter(|line| line.starts_with("item"))
            .cloned()
            .eq((0..24).map(|item| format!("item {item}")))
    );
    assert!(time_to_exit.as_secs() < 3);
}

#[test]
fn it_finishes_the_attempt_that_is_running() {
    let (lines, _) = interrupt_at(&mut consumer(), "item 3");
    assert!(
        lines.last().unwrap().starts_with("stopped before item 22"),
        "{lines:?}"
    );
}
