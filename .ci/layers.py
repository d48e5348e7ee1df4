#!/usr/bin/env python3
"""Checks who imports whom.

In the runtime, the core imports only the core, and an extension only the core and itself. In every
crate, no files import each other in a circle. A name counts for the file that defines it, whatever
re-exports lie between.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RUNTIME = "retry-runtime"
CRATES = [RUNTIME, "retry-macros", "integrations/retry-middleware", "integrations/retry-redis"]

# A module or an item, as the names on the way from the crate's root.
RustPath = tuple[str, ...]

COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|'(?:\\.|[^\\'])'|"(?:\\.|[^\\"])*\"""", re.DOTALL)
USE = re.compile(r"\buse\s+([\w{][^;#]*);")
# In a macro's body, `$crate::` is the user's way in.
NAME_OR_PATH = re.compile(r"(?<![$\w:.])\w+(?:::\w+)*")


def expand(tree: str) -> Iterator[list[str]]:
    """Gives each path of a `use`, with the name that it binds at its end."""
    start, brace, rest = tree.partition("{")
    if not brace:
        path, _, alias = tree.partition(" as ")
        names = [name.strip() for name in path.split("::")]
        if names[-1] == "self" and len(names) > 1:
            names.pop()
        yield [*names, alias.strip() or names[-1]]
        return
    depth, part = 0, ""
    for character in rest.rstrip()[:-1] + ",":
        depth += (character == "{") - (character == "}")
        if character != "," or depth > 0:
            part += character
        elif part.strip():
            yield from expand(start + part.strip())
            part = ""


class Crate:
    """The files of one crate, by their modules."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.files: dict[RustPath, str] = {}
        self.code: dict[RustPath, str] = {}
        self.imports: dict[RustPath, dict[str, list[str]]] = {}
        for file, source in sources.items():
            module = tuple(name for name in file.removesuffix(".rs").split("/") if name not in ("mod", "lib"))
            code = COMMENT_OR_LITERAL.sub("", source)
            paths = [path for tree in USE.findall(code) for path in expand(tree)]
            self.files[module] = file
            self.imports[module] = {path[-1]: path[:-1] for path in paths}
            self.code[module] = re.sub(r"\bmod \w+;", "", USE.sub("", code))

    def owner(self, module: RustPath, path: list[str]) -> RustPath | None:
        """The module that defines what `path` names inside `module`. `None` for another crate's."""
        first, *rest = path
        if first in ("crate", "self", "super"):
            return self.descend({"crate": (), "self": module, "super": module[:-1]}[first], rest)
        if (*module, first) in self.files and rest:
            return self.descend(module, path)
        imported = self.imports[module].get(first)
        if imported is None:
            return None
        if imported[0] == first and (*module, first) not in self.files:
            # `use name;` is for a macro of the file itself, and `use name::name;` for another crate's item.
            return module if imported == [first] else None
        return self.owner(module, imported + rest)

    def descend(self, module: RustPath, path: list[str]) -> RustPath | None:
        if not path:
            return module
        if path[0] == "super":
            return self.descend(module[:-1], path[1:])
        if (*module, path[0]) in self.files:
            return self.descend((*module, path[0]), path[1:])
        return self.owner(module, path) if path[0] in self.imports[module] else module

    def used_by(self, module: RustPath) -> set[RustPath]:
        """The modules whose items the code of this one names."""
        paths = (path.split("::") for path in NAME_OR_PATH.findall(self.code[module]))
        return self.owners(module, (path for path in paths if path not in (["crate"], ["self"], ["super"])))

    def named_by(self, module: RustPath) -> set[RustPath]:
        """Those, and the ones that it only re-exports from."""
        return self.used_by(module) | self.owners(module, iter(self.imports[module].values()))

    def owners(self, module: RustPath, paths: Iterator[list[str]]) -> set[RustPath]:
        owners = (self.owner(module, path) for path in paths)
        return {owner for owner in owners if owner is not None and owner != module}

    def circle(self) -> list[str]:
        try:
            TopologicalSorter({module: self.used_by(module) for module in self.files}).prepare()
        except CycleError as error:
            return [" imports ".join(self.files[module] for module in reversed(error.args[1]))]
        return []

    def crossings(self) -> list[str]:
        """The runtime's imports that go the wrong way."""
        found = []
        for module, file in self.files.items():
            own = module[:1] if module[:1] == ("engine",) else module[:2]
            if module[:1] == ("engine",) or module[:1] == ("extensions",) and len(module) > 1:
                others = (it for it in self.named_by(module) if it[:1] != ("engine",) and it[: len(own)] != own)
                found += [f"{file} may not import {self.files[other]}" for other in sorted(others)]
        return found


def check_the_check() -> None:
    limiter = {"lib.rs": "pub use extensions::limiter::Limiter;", "extensions/mod.rs": "", "engine/mod.rs": ""}
    limiter["extensions/limiter.rs"] = "pub struct Limiter;"
    for file in ["engine/call.rs", "extensions/streams.rs"]:
        for wrong in ["use crate::Limiter;", "use crate::{a, extensions::{limiter}};", "super::super::Limiter::new()"]:
            assert Crate({**limiter, file: wrong}).crossings(), f"the check misses `{wrong}` in {file}"
    circle = {"lib.rs": "pub use a::A;", "a.rs": "use super::b; struct A(b::B);", "b.rs": "struct B(crate::A);"}
    assert Crate(circle).circle(), "the check misses a circle"


def main() -> None:
    check_the_check()
    mistakes, count = [], 0
    for name in CRATES:
        source = ROOT / name / "src"
        crate = Crate({file.relative_to(source).as_posix(): file.read_text() for file in source.rglob("*.rs")})
        found = crate.circle() + (crate.crossings() if name == RUNTIME else [])
        mistakes += [f"{name}: {mistake}" for mistake in found]
        count += len(crate.files)
    if mistakes:
        sys.exit("\n".join(mistakes))
    print(f"{count} files import in one direction")


main()
