#!/usr/bin/env python3
"""Scrapes the example `observe` through its outage with a real Prometheus, and asks it every query of the dashboard
and the rules.

Its argument is the example's executable.
"""

import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

HERE = Path(__file__).resolve().parent
# The outage begins halfway, which leaves Prometheus the time to find its target first.
SECONDS = 30
EXPECTED_ALERTS = {
    ("RetryRateHigh", "warehouse::stock"),
    ("RetryLimiterRefusing", "warehouse"),
    ("RetryCallInDoubt", "warehouse::reserve"),
}


@contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def ask(address: str, path: str, **parameters: str | float) -> Any:
    with build_opener(ProxyHandler({})).open(f"http://{address}/api/v1/{path}?{urlencode(parameters)}") as answer:
        return json.load(answer)["data"]


def firing(address: str) -> set[tuple[str, str]]:
    alerts = [alert["labels"] for alert in ask(address, "alerts")["alerts"] if alert["state"] == "firing"]
    return {(labels["alertname"], labels.get("function") or labels.get("limiter", "")) for labels in alerts}


def queries(address: str) -> Iterator[tuple[str, int]]:
    """Each with the seconds from now at which to ask it. A rule's are the two sides of its comparison."""
    for panel in json.loads((HERE / "dashboard.json").read_text())["panels"]:
        for target in panel["targets"]:
            yield target["expr"].replace("$__rate_interval", "1m").replace("$function", ".+"), 0
    for group in ask(address, "rules")["groups"]:
        for rule in group["rules"]:
            for side in re.split(r" > 0 or | >=? (?!0\))", rule["query"]):
                if " != " in side:
                    # A change over ten minutes cannot show in this run, so its series stands for it.
                    yield re.findall(r"retry_\w+", side)[0], 0
                elif "retry_" in side:
                    yield side, 900 if "offset 15m" in side else 0


def main() -> None:
    with ExitStack() as stack:
        folder, address = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_address()
        example = stack.enter_context(running(sys.argv[1], str(SECONDS)))
        assert example.stderr is not None
        target = example.stderr.readline().split("/")[2]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(HERE / "rules.yml")],
            "scrape_configs": [{"job_name": "observe", "static_configs": [{"targets": [target]}]}],
        }
        (folder / "config.yml").write_text(json.dumps(config))
        options = {"config.file": folder / "config.yml", "storage.tsdb.path": folder, "web.listen-address": address}
        stack.enter_context(running("prometheus", "--log.level=error", *(f"--{k}={v}" for k, v in options.items())))

        time.sleep(SECONDS / 2 - 2)
        calls = ask(address, "query", query='retry_calls_total{function="warehouse::stock", reason="exhausted"}')
        assert ask(address, "query", query="up == 1")["result"] and not calls["result"], "the outage is yet to come"
        assert not firing(address) & EXPECTED_ALERTS, firing(address)

        time.sleep(SECONDS / 2 - 4)
        assert firing(address) >= EXPECTED_ALERTS, firing(address)
        asked = list(queries(address))
        empty = [query for query, ahead in asked if not ask(address, "query", query=query, time=time.time() + ahead)["result"]]
        assert asked and not empty, empty
        print(f"{len(asked)} queries gave data, and the alerts fired")


if __name__ == "__main__":
    main()
