#!/usr/bin/env python3
"""The bytes that the first plain function adds to a stripped release binary."""

import subprocess
import tempfile
from pathlib import Path

RUNTIME = Path(__file__).resolve().parent.parent / "retry-runtime"
MANIFEST = f"""[package]
name = "probe"
edition = "2024"
[dependencies]
retry-runtime = {{ path = "{RUNTIME}" }}
backon = "1.7"
backon-macros = "1.0"
[profile.release]
strip = true
[profile.lto]
inherits = "release"
lto = true
"""
PROGRAM = """fn read(path: &str) -> std::io::Result<String> { std::fs::read_to_string(path) }
fn main() { println!("{:?}", read(&std::env::args().collect::<String>())); }
"""
ATTRIBUTES = {"bare": "", "retry-runtime": "#[retry_runtime::retry]", "backon-macros": "#[backon_macros::backon]"}


def size_with(attribute: str, crate: Path, profile: str) -> int:
    (crate / "src/main.rs").write_text(attribute + PROGRAM)
    build = ["cargo", "build", "--quiet", "--profile", profile, "--target-dir", "target"]
    subprocess.run(build, cwd=crate, check=True)
    return (crate / "target" / profile / "probe").stat().st_size


with tempfile.TemporaryDirectory() as folder:
    Path(folder, "src").mkdir()
    Path(folder, "Cargo.toml").write_text(MANIFEST)
    for profile in ["release", "lto"]:
        sizes = {name: size_with(attribute, Path(folder), profile) for name, attribute in ATTRIBUTES.items()}
        bare = sizes.pop("bare")
        for name, size in sizes.items():
            print(f"{profile}: the first function with {name} adds {(size - bare) / 1000:.0f} KB")
