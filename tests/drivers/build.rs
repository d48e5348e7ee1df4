//! Puts the items of each snippet in the manual into a file that a test can include, such as
//! `recipes-ask.rs` by one of its functions, or `tutorial-2.rs` by its number.

use std::path::{Path, PathBuf};
use std::{env, fs};

const PAGES: [&str; 7] = [
    "README.md",
    "retry-runtime/docs/databases-and-files.md",
    "retry-runtime/docs/limiters.md",
    "retry-runtime/docs/moving-over.md",
    "retry-runtime/docs/recipes.md",
    "retry-runtime/docs/retrying-safely.md",
    "retry-runtime/docs/tutorial.md",
];

fn main() {
    let folder = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    let root = Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .find(|it| it.join(PAGES[1]).exists())
        .unwrap();
    for page in PAGES.map(|page| root.join(page)) {
        println!("cargo::rerun-if-changed={}", page.display());
        let text = fs::read_to_string(&page).unwrap();
        for (number, rest) in text.split("```rust\n").enumerate().skip(1) {
            let is_item = |line: &&str| {
                !["```", "let ", "assert", "#[tokio::main"]
                    .iter()
                    .any(|end| line.starts_with(end))
            };
            let items = Vec::from_iter(rest.lines().take_while(is_item)).join("\n");
            let after_keywords = items.split("fn ").skip(1);
            let functions = after_keywords.filter_map(|rest| rest.split(['(', '<']).next());
            for label in functions.chain([&*number.to_string()]) {
                let name = format!("{}-{label}.rs", page.file_stem().unwrap().to_string_lossy());
                fs::write(folder.join(name), &items).unwrap();
            }
        }
    }
}
