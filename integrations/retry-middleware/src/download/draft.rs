//! The file that a download writes, until that takes its target's place.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use atomic_write_file::AtomicWriteFile;
use tokio::fs::File;
use tokio::io::{AsyncSeekExt, AsyncWriteExt, BufWriter};
use tokio::task::spawn_blocking;

/// Each write to a file is a trip to another thread, so the chunks are gathered first.
const BUFFER: usize = 256 * 1024;

/// Dropping it removes the file.
pub(super) struct Draft {
    writer: BufWriter<File>,
    file: AtomicWriteFile,
    length: u64,
}

impl Draft {
    pub(super) async fn beside(target: PathBuf) -> io::Result<Self> {
        let open = || {
            // A link stays a link, and the file that it points to is replaced.
            let target = target.canonicalize().unwrap_or(target);
            if target.is_dir() {
                return Err(ErrorKind::IsADirectory.into());
            }
            let file = AtomicWriteFile::open(target)?;
            let writer = BufWriter::with_capacity(BUFFER, file.as_file().try_clone()?.into());
            Ok(Self {
                writer,
                file,
                length: 0,
            })
        };
        spawn_blocking(open).await?
    }

    pub(super) fn length(&self) -> u64 {
        self.length
    }

    pub(super) async fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.writer.write_all(bytes).await?;
        self.length += bytes.len() as u64;
        Ok(())
    }

    pub(super) async fn clear(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.length) > 0 {
            self.writer.flush().await?;
            self.writer.rewind().await?;
            self.writer.get_ref().set_len(0).await?;
        }
        Ok(())
    }

    /// Gives the file's length.
    pub(super) async fn replace_target(self) -> io::Result<u64> {
        let Self {
            mut writer,
            file,
            length,
        } = self;
        writer.flush().await?;
        drop(writer);
        spawn_blocking(|| file.commit()).await??;
        Ok(length)
    }
}
