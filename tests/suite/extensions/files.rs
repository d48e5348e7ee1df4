//! The `files` example and the errors of files, against real locks held by a real process.

#[path = "../../../examples/files.rs"]
mod example;
#[path = "recipes/replace_file.rs"]
mod recipe;

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use retry_runtime::Verdict;
use retry_runtime::events::{self, Event, Reason};
use retry_runtime::on::{self, ConflictError, Transient};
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
    this_program
        .arg("a_write_waits_for_the_lock")
        .stdout(Stdio::null());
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
    assert_eq!(
        (while_locked.take(), sandbox.waits().len()),
        (vec!["old".to_owned()], 3)
    );
    assert_eq!(example::load(&path).unwrap(), "new");
    assert_eq!(
        std::fs::read_dir(&folder).unwrap().count(),
        2,
        "only the file and its lock are left"
    );
}

#[test]
#[cfg(unix)]
fn a_missing_file_and_a_denied_one_run_once() {
    use std::os::unix::fs::PermissionsExt;

    let (sandbox, folder) = (Sandbox::enter(), tempfile::tempdir().unwrap());
    let mut path = folder.path().join("secret");
    assert_eq!(
        example::load(&path).unwrap_err().kind(),
        ErrorKind::NotFound
    );
    std::fs::write(&path, "").unwrap();
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o000)).unwrap();
    if std::fs::read(&path).is_ok() {
        // Root ignores the mode, but may not read a kernel setting that is write-only.
        path = "/proc/sys/vm/compact_memory".into();
    }
    assert_eq!(
        example::load(&path).unwrap_err().kind(),
        ErrorKind::PermissionDenied
    );
    assert_eq!(
        (reasons(&sandbox), sandbox.waits()),
        (vec![Reason::Permanent; 2], vec![])
    );
}

#[test]
fn a_held_lock_is_retried_however_its_error_is_handed_on() {
    #[retry(max = 1, on = Transient)]
    fn as_io(file: &File) -> io::Result<()> {
        Ok(file.try_lock()?)
    }
    #[retry(max = 1, on = ConflictError)]
    fn as_itself(file: &File) -> Result<(), TryLockError> {
        file.try_lock()
    }
    #[retry(max = 1, on = ConflictError)]
    fn in_anyhow(file: &File) -> anyhow::Result<()> {
        Ok(file.try_lock()?)
    }
    if std::env::var_os("HOLD_LOCK").is_some() {
        return example::main().unwrap();
    }
    let (sandbox, folder) = (Sandbox::enter(), tempfile::tempdir().unwrap());
    let mut this_program = Command::new(std::env::current_exe().unwrap());
    this_program
        .arg("a_held_lock_is_retried")
        .stdout(Stdio::null());
    let mut holder =
        example::start_holder(&mut this_program, &folder.path().join("state")).unwrap();
    let file = File::open(folder.path().join("state.lock")).unwrap();
    assert!(as_io(&file).is_err() && as_itself(&file).is_err() && in_anyhow(&file).is_err());
    assert_eq!(sandbox.waits().len(), 3);
    holder.wait().unwrap();
    as_itself(&file).unwrap();
    assert_eq!(
        on::verdict::<Transient>(&TryLockError::Error(ErrorKind::Unsupported.into())),
        Verdict::Stop
    );
}

#[test]
#[cfg(target_os = "linux")]
fn two_processes_that_wait_for_each_others_lock_meet_a_conflict() {
    use std::io::{Read, Write};
    use std::path::Path;

    use rustix::fs::{FlockOperation::LockExclusive, fcntl_lock};

    /// Says whether this side is the one that the kernel refused.
    fn cross(folder: &Path, [own, other]: [&str; 2], meet: impl FnOnce()) -> bool {
        let [own, other] = [own, other].map(|name| File::create(folder.join(name)).unwrap());
        fcntl_lock(&own, LockExclusive).unwrap();
        meet();
        let refusal = fcntl_lock(&other, LockExclusive).map_err(io::Error::from);
        refusal.is_err_and(|error| on::verdict::<ConflictError>(&error) == Verdict::Conflict)
    }
    if let Some(folder) = std::env::var_os("CROSS_LOCKS") {
        return assert!(cross(folder.as_ref(), ["b", "a"], || io::stderr()
            .write_all(b".")
            .unwrap()));
    }
    let (folder, mut child) = (tempfile::tempdir().unwrap(), None);
    let was_refused = cross(folder.path(), ["a", "b"], || {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .arg("two_processes_that_wait")
            .env("CROSS_LOCKS", folder.path());
        let child = child.insert(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    });
    assert_ne!(was_refused, child.unwrap().wait().unwrap().success());
}

#[alone]
#[test]
#[cfg(unix)]
fn a_lack_of_descriptors_is_retried_behind_fs_err_and_tempfile() {
    use rustix::process::{Resource, Rlimit, setrlimit};

    let folder = tempfile::tempdir().unwrap();
    let verdict = |error: io::Error| on::verdict::<Transient>(&error);
    assert_eq!(
        verdict(fs_err::read(folder.path().join("(os error 24)")).unwrap_err()),
        Verdict::Stop
    );

    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: Some(32),
            maximum: Some(32),
        },
    )
    .unwrap();
    let hoard: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
    let errors = [
        fs_err::read("/dev/null").unwrap_err(),
        tempfile::NamedTempFile::new_in(&folder).unwrap_err(),
    ];
    drop(hoard);
    assert_eq!(
        errors.map(|error| (error.raw_os_error(), verdict(error))),
        [(None, Verdict::Retry); 2]
    );
}

#[test]
#[cfg(unix)]
fn the_manuals_recipe_touches_only_its_target_and_keeps_its_mode() {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    let page = include_str!("../../../retry-runtime/docs/databases-and-files.md");
    assert!(page.contains(include_str!("recipes/replace_file.rs")));
    let folder = tempfile::tempdir().unwrap();
    let [target, lock, draft, link, new] =
        ["Cargo.toml", "Cargo.lock", "Cargo.draft", "link", "new"]
            .map(|name| folder.path().join(name));
    for path in [&target, &lock, &draft] {
        fs::write(path, "mine").unwrap();
    }
    fs::set_permissions(&target, PermissionsExt::from_mode(0o600)).unwrap();
    symlink(&target, &link).unwrap();

    for (path, contents) in [(&target, "first"), (&link, "second")] {
        recipe::replace(path, contents.as_bytes()).unwrap();
        assert_eq!(fs::read_to_string(&target).unwrap(), contents);
        assert_eq!(
            fs::metadata(&target).unwrap().permissions().mode() & 0o777,
            0o600
        );
    }
    recipe::replace(&new, b"third").unwrap();
    assert_eq!(
        [&lock, &draft, &new].map(|path| fs::read_to_string(path).unwrap()),
        ["mine", "mine", "third"]
    );
    assert!(link.is_symlink() && fs::read_dir(&folder).unwrap().count() == 5);
}
