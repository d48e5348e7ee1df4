//! The `files` example against a real lock held by a real process.

#[path = "../../examples/files.rs"]
mod example;

use std::io::ErrorKind;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use retry_runtime::events::{self, Event, Reason};
use support::*;

#[alone]
#[test]
fn a_write_waits_for_the_lock_and_then_replaces_the_file_whole() {
    // The other process is this test again.
    if std::env::var_os("HOLD_LOCK").is_some() {
        return example::main().unwrap();
    }
    let (sandbox, folder) = (Sandbox::enter(), tempfile::tempdir().unwrap());
    let path = folder.path().join("state.txt");
    example::replace(&path, "old").unwrap();

    let mut this_program = Command::new(std::env::current_exe().unwrap());
    this_program.arg("a_write_waits_for_the_lock").stdout(Stdio::null());
    let holder = Mutex::new(example::start_holder(&mut this_program, &path).unwrap());
    let (watched, while_locked) = (path.clone(), Shared::default());
    let seen = while_locked.clone();
    let _release = events::subscribe(move |event| {
        if let Event::Retry { attempt: 3, .. } = event {
            seen.push(std::fs::read_to_string(&watched).unwrap());
            holder.lock().unwrap().wait().unwrap();
        }
    });
    example::replace(&path, "new").unwrap();
    assert_eq!((while_locked.take(), sandbox.waits().len()), (vec!["old".to_owned()], 3));
    assert_eq!(example::load(&path).unwrap(), "new");
    assert!(!path.with_extension("draft").exists());
}

#[test]
#[cfg(unix)]
fn a_missing_file_and_a_denied_one_run_once() {
    use std::os::unix::fs::PermissionsExt;

    let (sandbox, folder) = (Sandbox::enter(), tempfile::tempdir().unwrap());
    let mut path = folder.path().join("secret");
    assert_eq!(example::load(&path).unwrap_err().kind(), ErrorKind::NotFound);
    std::fs::write(&path, "").unwrap();
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o000)).unwrap();
    if std::fs::read(&path).is_ok() {
        // Root ignores the mode, but may not read a kernel setting that is write-only.
        path = "/proc/sys/vm/compact_memory".into();
    }
    assert_eq!(example::load(&path).unwrap_err().kind(), ErrorKind::PermissionDenied);
    assert_eq!((reasons(&sandbox), sandbox.waits()), (vec![Reason::Permanent; 2], vec![]));
}
