use std::io::{self, ErrorKind, Write};
use std::{fs, path::Path};

use atomic_write_file::AtomicWriteFile;
use retry_runtime::on::{self, Transient};
use retry_runtime::{Verdict, retry};

#[retry(max = 10, base = "20ms", when = judge, idempotent = true)]
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    // A symbolic link stays, and the file behind it is replaced.
    let target = if path.is_symlink() {
        fs::canonicalize(path)?
    } else {
        path.to_owned()
    };
    let mut file = AtomicWriteFile::open(target)?;
    file.write_all(contents)?;
    file.commit()
}

// Windows refuses to rename over a file that is open, with the same code as a real denial.
fn judge(error: &io::Error) -> Verdict {
    let may_be_open = cfg!(windows) && error.kind() == ErrorKind::PermissionDenied;
    if may_be_open {
        Verdict::Retry
    } else {
        on::verdict::<Transient>(error)
    }
}
