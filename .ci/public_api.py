#!/usr/bin/env python3
"""Compares the public API, read from rustdoc's pages, with `public-api.txt`. `--record` writes that file instead.

Either way, it refuses the loss of anything in `released-api.txt`, which is that file as of the last release.

Run `cargo doc -p retry-runtime --all-features --no-deps` first.
"""

import difflib
import html
import json
import re
import subprocess
import sys
from pathlib import Path

SNAPSHOT = Path(__file__).with_name("public-api.txt")
RELEASED = Path(__file__).with_name("released-api.txt")
SIGNATURE = re.compile(r'<pre class="rust item-decl">(.*?)</pre>|<h[34] class="code-header">(.*?)</h[34]>', re.S)
# What follows from these sections is no promise of ours.
BLANKET_IMPLS = 'id="blanket-implementations"'
UNSTABLE_AUTO_TRAITS = re.compile(r"\b(Freeze|UnsafeUnpin) for")
PROVIDED_BY_TRAIT = re.compile(r"fn ")


def plain(markup: str) -> str:
    markup = re.sub(r"<summary.*?</summary>", "", markup, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", markup.replace("<div", " <div"))).split())


def signatures(page: Path) -> list[str]:
    found = (plain(whole or part) for whole, part in SIGNATURE.findall(page.read_text().split(BLANKET_IMPLS)[0]))
    kept = (text for text in found if not PROVIDED_BY_TRAIT.match(text) and not UNSTABLE_AUTO_TRAITS.search(text))
    return sorted(set(kept))


def current() -> list[str]:
    metadata = json.loads(subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version=1"]))
    features = next(package for package in metadata["packages"] if package["name"] == "retry-runtime")["features"]
    lines = [f"feature {name} = {[need for need in needs if need in features]}" for name, needs in sorted(features.items())]
    root = Path(metadata["target_directory"], "doc", "retry_runtime")
    for page in sorted(root.rglob("*.*.html")):
        if found := signatures(page):
            lines += ["", page.relative_to(root).with_suffix("").as_posix(), *(f"    {text}" for text in found)]
    # The attribute's options are API too, and its error for an unknown one lists them all.
    unknown_option = Path(metadata["workspace_root"], "tests/ui/unknown_option.stderr").read_text()
    return [*lines, "", "options " + " ".join(re.findall(r"`(\w+)`", unknown_option.split("use one of")[1].splitlines()[0]))]


def by_page(lines: list[str]) -> dict[str, list[str]]:
    pages, page = {"": []}, ""
    for line in filter(None, lines):
        if " " not in line:
            page = line
        else:
            pages.setdefault(page if line.startswith(" ") else "", []).append(line.strip())
    return pages


def survives(released: str, now: str) -> bool:
    """The features, the options and a non-exhaustive type's parts are lists, which may grow."""
    may_grow = released.startswith(("feature ", "options ", "#[non_exhaustive]"))
    words = iter(re.findall(r"[\w-]+", now))
    return now == released or (may_grow and all(word in words for word in re.findall(r"[\w-]+", released)))


def lost(lines: list[str]) -> list[str]:
    now = by_page(lines)
    released = ((page, line) for page, page_lines in by_page(RELEASED.read_text().splitlines()).items() for line in page_lines)
    return [f"{page}: {line}" for page, line in released if not any(survives(line, kept) for kept in now.get(page, []))]


if gone := lost(current()):
    sys.exit("\n".join([*gone, "These have been released, and programs that use them must keep compiling"]))
elif sys.argv[1:] == ["--record"]:
    SNAPSHOT.write_text("\n".join(current()) + "\n")
elif changes := list(difflib.unified_diff(SNAPSHOT.read_text().splitlines(), current(), "recorded", "now", lineterm="")):
    sys.exit("\n".join([*changes, "The public API has changed. If that is meant, run .ci/public_api.py --record"]))
