#!/usr/bin/env python3
"""Checks the links of the manual: that each file and heading exists, and that rustdoc has a target for each label."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = ROOT / "retry-runtime"


def rustdoc_labels() -> set[str]:
    entries = re.findall(r'"([\w#-]+)" => "[^"]*"([^;]*);', (PACKAGE / "src/guide.rs").read_text())
    anchored = {f"{label}#{anchor}" for label, rest in entries for anchor in re.findall(r'"(.*?)"', rest)}
    return anchored | {label for label, _ in entries}


def exists(target: Path, anchor: str) -> bool:
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
    return anchor in (re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)


def links(file: Path) -> Iterator[tuple[Path, str]]:
    """Each file that it links to, with the anchor there."""
    text = file.read_text()
    for page, anchor in re.findall(r"guide::(\w+)(?:#([\w-]+))?", text):
        yield PACKAGE / "docs" / f"{page.replace('_', '-')}.md", anchor
    if file.suffix == ".md":
        for path, anchor in re.findall(r"\](?:\(|: )([\w./-]*\.\w+)?(?:#([\w-]+))?(?:\)|$)", text, re.MULTILINE):
            yield file.parent / (path or file.name), anchor


def main() -> None:
    patterns = ["*.md", "docs/*.md", "examples/*.md", "integrations/*/*.md", "retry-runtime/*/*.md"]
    files = [file for pattern in [*patterns, "retry-runtime/src/**/*.rs"] for file in sorted(ROOT.glob(pattern))]
    found = [(file, target, anchor) for file in files for target, anchor in links(file)]
    mistakes = [
        f"{file.name}: there is no {target.name}#{anchor}" for file, target, anchor in found if not exists(target, anchor)
    ]
    labels = rustdoc_labels()
    for page in sorted((PACKAGE / "docs").glob("*.md")):
        for label in set(re.findall(r"^\[(.+)\]: ", page.read_text(), re.MULTILINE)) - labels:
            mistakes.append(f"{page.name}: add `{label}` to `links!` in guide.rs, or the link is dead in rustdoc")
    if mistakes or not found:
        sys.exit("\n".join(mistakes) or "no links were found")
    print(f"{len(found)} links of the manual lead somewhere")


if __name__ == "__main__":
    main()
