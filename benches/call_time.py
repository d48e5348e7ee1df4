#!/usr/bin/env python3
"""Runs the divan benchmarks nine times and sums up their medians, as a shared machine has slow spells."""

import re
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path

NANOS = {"ns": 1, "µs": 1e3, "ms": 1e6}
BRANCH = re.compile(r"([│ ]*)[├╰]─ (.+?)(?:  |$)")

medians: dict[str, list[float]] = defaultdict(list)
for _ in range(9):
    command = ["cargo", "run", "--quiet", "--locked", "--release", "--bin", "time"]
    table = subprocess.run(command, cwd=Path(__file__).parent, check=True, capture_output=True, text=True).stdout
    path: list[str] = []
    for line in table.splitlines():
        if branch := BRANCH.match(line):
            path[len(branch[1]) // 3 :] = [branch[2]]
            # The columns are the fastest, the slowest, the median and the mean.
            if times := re.findall(r"([\d.]+) (ns|µs|ms)", line):
                medians[" / ".join(path)].append(float(times[2][0]) * NANOS[times[2][1]])

for name, runs in medians.items():
    line = f"{name:<72} {statistics.median(runs):7.1f} ns  ({min(runs):.1f} to {max(runs):.1f})"
    group, subject, *threads = [*name.split(" / "), ""]
    for ours in {"retry-runtime", "retry-middleware"} - {subject}:
        # Each ratio is within one run, where both met the same machine.
        if own := medians.get(" / ".join([group, ours, *threads[:-1]])):
            ratios = [theirs / mine for theirs, mine in zip(runs, own)]
            line += f"  {statistics.median(ratios):.2f} times ours ({min(ratios):.2f} to {max(ratios):.2f})"
    print(line)
