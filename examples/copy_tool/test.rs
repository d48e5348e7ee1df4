#![cfg(unix)]

#[path = "../support/interrupt.rs"]
mod interrupt;

use std::fs;
use std::process::Command;

#[test]
fn it_counts_its_attempts_obeys_ctrl_c_in_a_long_wait_and_copies_what_is_there() {
    let (folder, mut tool) = (
        tempfile::tempdir().unwrap(),
        Command::new(env!("CARGO_BIN_EXE_copy_tool")),
    );
    tool.current_dir(&folder).args(["from", "to"]);
    let (lines, time_to_exit) = interrupt::interrupt_at(&mut tool, "attempt 2 of 6");
    assert!(lines.len() == 2 && time_to_exit.as_secs() < 2, "{lines:?}");

    fs::write(folder.path().join("from"), "text").unwrap();
    assert!(tool.status().unwrap().success());
    assert_eq!(
        fs::read_to_string(folder.path().join("to")).unwrap(),
        "text"
    );
}
