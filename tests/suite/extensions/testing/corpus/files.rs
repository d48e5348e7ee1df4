use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use retry_runtime::on::Transient;
use retry_runtime::retry;

/// Gives the name and the text of each file, after `work` in a folder that holds `a`.
fn in_folder(work: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<Vec<String>> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("a"), "1")?;
    work(folder.path())?;
    let mut files = Vec::new();
    for entry in folder.path().read_dir()? {
        let entry = entry?;
        let (name, text) = (entry.file_name(), fs::read_to_string(entry.path())?);
        files.push(format!("{}: {text}", name.to_string_lossy()));
    }
    files.sort();
    Ok(files)
}

#[test]
fn an_append() {
    #[retry(on = Transient)]
    fn log(path: &Path, length_before: Option<u64>) -> io::Result<()> {
        let mut file = File::options().append(true).open(path)?;
        if let Some(length) = length_before {
            file.set_len(length)?;
        }
        file.write_all(b"2")?;
        file.sync_all()
    }
    assert_pair!(
        |_world, is_mended| in_folder(|it| log(&it.join("a"), is_mended.then_some(1))),
        "a: 122"
    );
}

#[test]
fn a_counter_that_is_read_raised_and_written() {
    #[retry(on = Transient)]
    fn raise(path: &Path, from: Option<u32>) -> io::Result<()> {
        let stored: u32 = fs::read_to_string(path)?
            .parse()
            .map_err(io::Error::other)?;
        fs::write(path, (from.unwrap_or(stored) + 1).to_string())?;
        Ok(())
    }
    assert_pair!(
        |_world, is_mended| in_folder(|it| raise(&it.join("a"), is_mended.then_some(1))),
        "a: 3"
    );
}

#[test]
fn a_move_whose_source_is_gone_in_the_retry() {
    #[retry(on = Transient)]
    fn archive(folder: &Path, is_mended: bool) -> io::Result<()> {
        if !is_mended || folder.join("a").exists() {
            fs::rename(folder.join("a"), folder.join("b"))?;
        }
        fs::write(folder.join("index"), "b")
    }
    assert_pair!(
        |_world, is_mended| in_folder(|it| archive(it, is_mended)),
        "found: Err("
    );
}

#[test]
fn a_backup_that_the_retry_overwrites_with_the_new_contents() {
    #[retry(on = Transient)]
    fn update(folder: &Path, is_mended: bool) -> io::Result<()> {
        if !(is_mended && folder.join("backup").exists()) {
            fs::copy(folder.join("a"), folder.join("backup"))?;
        }
        fs::write(folder.join("a"), "2")
    }
    assert_pair!(
        |_world, is_mended| in_folder(|it| update(it, is_mended)),
        "backup: 2"
    );
}

#[test]
fn a_draft_that_a_failed_attempt_leaves_behind() {
    #[retry(on = Transient, attempt = attempt)]
    fn replace(folder: &Path, is_mended: bool) -> io::Result<()> {
        let draft = folder.join(format!(
            "draft {}",
            if is_mended { 0 } else { attempt.number() }
        ));
        fs::write(&draft, "2")?;
        fs::rename(draft, folder.join("a"))
    }
    assert_pair!(
        |_world, is_mended| in_folder(|it| replace(it, is_mended)),
        "draft 1: 2"
    );
}
