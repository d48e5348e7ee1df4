//! Updates a file whose lock another process holds, by an atomic write-and-rename.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use atomic_write_file::AtomicWriteFile;
use retry_runtime::on::Transient;
use retry_runtime::retry;

/// Readers see the old contents or the new, never a part, so this is safe to repeat.
#[retry(max = 10, base = "20ms", on = Transient, idempotent = true, on_retry = |error, info| {
    println!("attempt {}: {error}; waiting {:.0?}", info.attempt(), info.wait());
})]
pub fn replace(path: &Path, contents: &str) -> io::Result<()> {
    let lock = open_lock(path)?;
    lock.try_lock()?;
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(contents.as_bytes())?;
    file.commit()
}

/// `state.txt` is guarded by `state.txt.lock`, which is never emptied or removed.
fn open_lock(path: &Path) -> io::Result<File> {
    File::options()
        .create(true)
        .append(true)
        .open(path.with_added_extension("lock"))
}

/// A missing file and a denied one are permanent, and come back at once.
#[retry(on = Transient)]
pub fn load(path: &Path) -> io::Result<String> {
    fs::read_to_string(path)
}

pub fn main() -> io::Result<()> {
    if let Some(path) = std::env::var_os("HOLD_LOCK") {
        return hold(Path::new(&path));
    }
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("state.txt");
    println!(
        "before there is a file: {:?}",
        load(&path).map_err(|error| error.kind())
    );

    let mut holder = start_holder(&mut Command::new(std::env::current_exe()?), &path)?;
    let release = std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        holder.wait()
    });
    replace(&path, "saved")?;
    println!("after the other process let go: {:?}", load(&path)?);
    release.join().expect("waiting does not panic").map(drop)
}

/// Starts `program`, which runs this file's `main`, and returns once it holds the lock. It lets go
/// on `wait`.
pub fn start_holder(program: &mut Command, path: &Path) -> io::Result<Child> {
    let mut holder = program
        .env("HOLD_LOCK", path)
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    BufReader::new(holder.stderr.as_mut().expect("it is piped")).read_line(&mut String::new())?;
    Ok(holder)
}

fn hold(path: &Path) -> io::Result<()> {
    let lock = open_lock(path)?;
    lock.lock()?;
    io::stderr().write_all(b"locked\n")?;
    io::stdin().read_to_end(&mut Vec::new()).map(drop)
}
