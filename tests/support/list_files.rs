//! A build script that declares every file of its package as a module, and every page of the manual as a doctest.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder = |variable| PathBuf::from(env::var_os(variable).expect("Cargo sets it"));
    let (package, out) = (folder("CARGO_MANIFEST_DIR"), folder("OUT_DIR"));
    let name = |file: &Path| file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase().replace('-', "_");

    // A package may run the files of another, against other versions of their dependencies.
    let topics = env::var_os("TOPICS").map_or_else(|| package.clone(), PathBuf::from);
    let topics = files(&topics, "rs")?.into_iter().filter(|file| !file.ends_with("main.rs"));
    let topics = topics.map(|file| format!("#[path = {file:?}] mod {};\n", name(&file)));
    fs::write(out.join("topics.rs"), topics.collect::<String>())?;

    if package.join("manual").is_dir() {
        let root = package.join("../..");
        let pages = [files(&root.join("docs"), "md")?, files(&root.join("retry-runtime/docs"), "md")?].concat();
        let pages = pages.into_iter().chain([root.join("README.md")]);
        let pages = pages.map(|page| format!("#[doc = include_str!({page:?})] mod {} {{}}\n", name(&page)));
        fs::write(out.join("pages.rs"), pages.collect::<String>())?;
    }
    Ok(())
}

fn files(folder: &Path, extension: &str) -> io::Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}
