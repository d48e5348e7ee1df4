#!/usr/bin/env python3
"""Checks the links of the guide: that each file exists, and that rustdoc has a target of its own for each label."""

import re
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent / "retry-runtime"
entries = re.findall(r'"([\w#-]+)" => "[^"]*"([^;]*);', (PACKAGE / "src/guide.rs").read_text())
labels = {label + anchor for label, rest in entries for anchor in ["", *(f"#{name}" for name in re.findall(r'"(.*?)"', rest))]}

mistakes, count = [], 0
for page in sorted((PACKAGE / "docs").glob("*.md")):
    for label, target in re.findall(r"^\[(.+)\]: ([^#\s]+)", page.read_text(), re.MULTILINE):
        count += 1
        if not (page.parent / target).exists():
            mistakes.append(f"{page.name}: there is no {target}")
        if label not in labels:
            mistakes.append(f"{page.name}: add `{label}` to `links!` in guide.rs, or the link is dead in rustdoc")
if mistakes or not count:
    sys.exit("\n".join(mistakes) or "no links were found")
print(f"{count} links of the guide lead somewhere")
