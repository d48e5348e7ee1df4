#!/usr/bin/env python3
"""CPU seconds for `cargo check` of 500 annotated functions, and for a cold build of a hello-world."""

import os
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

RUNTIME = Path(__file__).resolve().parent.parent / "retry-runtime"
# The dependencies, the import and the attribute of each.
LIBRARIES = {
    "retry-runtime": (f'retry-runtime = {{ path = "{RUNTIME}" }}', "use retry_runtime::retry;", "#[retry]"),
    "backon-macros": ('backon = "1.7"\nbackon-macros = "1.0"', "use backon_macros::backon;", "#[backon]"),
}
BODY = """fn call_{number}(path: &str, limit: usize) -> std::io::Result<usize> {{
    let text = std::fs::read_to_string(path)?;
    Ok(text.len().min(limit + {number}))
}}
"""


def cpu_seconds(crate: Path, *arguments: str) -> float:
    # A profile from the environment, such as one without debug information, would change the figures.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("CARGO_PROFILE_")}
    environment |= {"CARGO_INCREMENTAL": "0", "CARGO_TARGET_DIR": str(crate / "target")}
    cargo = subprocess.Popen(["cargo", *arguments, "--quiet"], cwd=crate, env=environment)
    _, status, usage = os.wait4(cargo.pid, 0)
    if status:
        raise SystemExit(f"`cargo {arguments[0]}` failed for {crate.name}")
    return usage.ru_utime + usage.ru_stime


def write_program(crate: Path, library: str, functions: int) -> None:
    """Every second function is async."""
    dependencies, use, attribute = LIBRARIES[library]
    items = (f"{attribute}\npub {'async ' * (n % 2)}{BODY.format(number=n)}" for n in range(functions))
    (crate / "src").mkdir(parents=True, exist_ok=True)
    (crate / "Cargo.toml").write_text(f'[package]\nname = "probe"\nedition = "2024"\n[dependencies]\n{dependencies}\n')
    (crate / "src/main.rs").write_text(f'{use}\n{"".join(items)}fn main() {{ println!("{{:?}}", call_0("", 0)); }}\n')


def cold_build(crate: Path, library: str) -> float:
    write_program(crate, library, 1)
    cpu_seconds(crate, "fetch")
    cpu_seconds(crate, "clean")
    return cpu_seconds(crate, "build")


def check(crate: Path, library: str) -> float:
    write_program(crate, library, 500)
    return cpu_seconds(crate, "check")


# Both run at once on one core, so that they meet the same noise.
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
    crates = [Path(folder, name) for name in LIBRARIES]
    for title, measure, runs in [("cold build", cold_build, 5), ("check of 500 functions", check, 9)]:
        if measure is check:
            # The first also checks the dependencies.
            list(pool.map(check, crates, LIBRARIES))
        rounds = [list(pool.map(measure, crates, LIBRARIES)) for _ in range(runs)]
        medians = map(statistics.median, zip(*rounds))
        print(f"{title}: " + ", ".join(f"{name} {median:.2f} s" for name, median in zip(LIBRARIES, medians)))
        ratios = sorted(ours / theirs for ours, theirs in rounds)
        print(f"  ours to theirs: {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})")
