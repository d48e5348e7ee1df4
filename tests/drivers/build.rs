//! Puts the items of each snippet in the manual into a file that a test can include, such as
//! `recipes-place.rs`.

use std::path::{Path, PathBuf};
use std::{env, fs};

const PAGES: [&str; 4] = [
    "README.md",
    "retry-runtime/docs/databases-and-files.md",
    "retry-runtime/docs/layers.md",
    "retry-runtime/docs/recipes.md",
];

fn main() {
    let folder = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    let root = Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .find(|it| it.join(PAGES[1]).exists())
        .unwrap();
    for page in PAGES.map(|page| root.join(page)) {
        println!("cargo::rerun-if-changed={}", page.display());
        for rest in fs::read_to_string(&page)
            .unwrap()
            .split("```rust\n")
            .skip(1)
        {
            let is_item = |line: &&str| {
                !["```", "let ", "assert", "#[tokio::main"]
                    .iter()
                    .any(|end| line.starts_with(end))
            };
            let items = Vec::from_iter(rest.lines().take_while(is_item)).join("\n");
            for function in items
                .split("fn ")
                .skip(1)
                .filter_map(|rest| rest.split(['(', '<']).next())
            {
                let name = format!(
                    "{}-{function}.rs",
                    page.file_stem().unwrap().to_string_lossy()
                );
                fs::write(folder.join(name), &items).unwrap();
            }
        }
    }
}
