#!/usr/bin/env python3
"""Compares the public API, read from rustdoc's pages, with `public-api.txt`. `--record` writes that file instead.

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


if sys.argv[1:] == ["--record"]:
    SNAPSHOT.write_text("\n".join(current()) + "\n")
elif changes := list(difflib.unified_diff(SNAPSHOT.read_text().splitlines(), current(), "recorded", "now", lineterm="")):
    sys.exit("\n".join([*changes, "The public API has changed. If that is meant, run .ci/public_api.py --record"]))
