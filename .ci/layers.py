#!/usr/bin/env python3
"""Checks that each layer of the runtime imports only from those before it, and never through a re-export."""

import re
import sys
from pathlib import Path

LAYERS = ["engine", "platform", "classify", "events", "guards", "registry", "call", "edges"]
SOURCE = Path(__file__).resolve().parent.parent / "retry-runtime" / "src"
OUTSIDE_LAYERS = [SOURCE / "lib.rs", SOURCE / "guide.rs"]
# What follows `crate::`, or a run of `super::`. In a macro's body, `$crate::` is the user's way in.
PATH = re.compile(r"(?<![$\w])(crate::|(?:super::)+)(\w+|\{|\*)")
# Each module that `lib.rs` mounts at the root, and the file that it comes from.
MOUNTED = {name: Path(file) for file, name in re.findall(r'#\[path = "(.*)"\]\s*(?:pub )?mod (\w+);', (SOURCE / "lib.rs").read_text())}
LAYER_OF = {layer: layer for layer in LAYERS} | {name: file.parts[0] for name, file in MOUNTED.items()}


def depth(file: Path) -> int:
    """How many `super::` lead from this file to the crate's root."""
    is_mounted = any(file == top or (top.name == "mod.rs" and top.parent in file.parents) for top in MOUNTED.values())
    return len(file.parts) - (file.name == "mod.rs") - is_mounted


def mistakes(file: Path, code: str) -> list[str]:
    layer, found = file.parts[0], []
    if layer not in LAYERS:
        return [f"{file}: move it into one of the layers"]
    for number, line in enumerate(code.splitlines(), 1):
        for start, name in PATH.findall(line.split("//")[0]):
            if start != "crate::" and start.count("super") < depth(file):
                continue
            if name not in LAYER_OF:
                found.append(f"{file}:{number}: `{start}{name}` hides the direction; name the layer")
            elif LAYERS.index(LAYER_OF[name]) > LAYERS.index(layer):
                found.append(f"{file}:{number}: `{layer}` may not import from `{LAYER_OF[name]}`")
    return found


for wrong in ["use crate::call::Call;", "use crate::Policy;", "super::super::settings::x()", "use crate::{a, b};"]:
    assert mistakes(Path("guards/window.rs"), wrong), f"the check misses `{wrong}`"

files = sorted(file.relative_to(SOURCE) for file in SOURCE.rglob("*.rs") if file not in OUTSIDE_LAYERS)
if found := [mistake for file in files for mistake in mistakes(file, (SOURCE / file).read_text())]:
    sys.exit("\n".join(found))
print(f"{len(files)} files import in one direction")
