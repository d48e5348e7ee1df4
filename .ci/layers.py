#!/usr/bin/env python3
"""Checks that each layer of the runtime imports only from those before it, and never through a re-export."""

import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "retry-runtime" / "src"
OUTSIDE_LAYERS = [SOURCE / "lib.rs", SOURCE / "guide.rs"]
# In the order in which `lib.rs` declares them.
LAYERS = re.findall(r"^(?:pub )?mod (\w+);", (SOURCE / "lib.rs").read_text().split("// The layers.")[1], re.M)
# What follows `crate::`, or a run of `super::`. In a macro's body, `$crate::` is the user's way in.
PATH = re.compile(r"(?<![$\w])(crate::|(?:super::)+)(\w+|\{|\*)")


def mistakes(file: Path, code: str) -> list[str]:
    layer, found = Path(file.parts[0]).stem, []
    if layer not in LAYERS:
        return [f"{file}: move it into one of the layers"]
    supers_to_root = len(file.parts) - (file.name == "mod.rs")
    for number, line in enumerate(code.splitlines(), 1):
        for start, name in PATH.findall(line.split("//")[0]):
            if start != "crate::" and start.count("super") < supers_to_root:
                continue
            if name not in LAYERS:
                found.append(f"{file}:{number}: `{start}{name}` hides the direction; name the layer")
            elif LAYERS.index(name) > LAYERS.index(layer):
                found.append(f"{file}:{number}: `{layer}` may not import from `{name}`")
    return found


for wrong in ["use crate::call::Call;", "use crate::Policy;", "super::super::settings::x()", "use crate::{a, b};"]:
    assert mistakes(Path("guard/window.rs"), wrong), f"the check misses `{wrong}`"

files = sorted(file.relative_to(SOURCE) for file in SOURCE.rglob("*.rs") if file not in OUTSIDE_LAYERS)
if found := [mistake for file in files for mistake in mistakes(file, (SOURCE / file).read_text())]:
    sys.exit("\n".join(found))
print(f"{len(files)} files import in one direction")
