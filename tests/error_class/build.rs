//! Takes the recipes out of the manual's page on databases, so that `recipes.rs` can run them on a
//! real server.

use std::path::Path;
use std::{env, fs};

const PAGE: &str = "../../retry-runtime/docs/databases-and-files.md";

fn main() {
    println!("cargo::rerun-if-changed={PAGE}");
    let page = fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    let section = page
        .split("\n## ")
        .find(|section| section.starts_with("Recipes"))
        .unwrap();
    let mut modules = String::new();
    for recipe in section.split("\n### ").skip(1) {
        let name = recipe
            .lines()
            .next()
            .unwrap()
            .to_lowercase()
            .replace([' ', '-'], "_");
        let code = recipe
            .split("```")
            .nth(1)
            .unwrap()
            .strip_prefix("rust")
            .unwrap();
        modules += &format!("mod {name} {{{code}}}\n");
    }
    fs::write(
        Path::new(&env::var("OUT_DIR").unwrap()).join("recipes.rs"),
        modules,
    )
    .unwrap();
}
