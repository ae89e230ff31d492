"""Score `sgate triage --json` on labelled logs.

    python benchmarks/triage_accuracy.py [--misses] [--sgate COMMAND] SET...

labelled_logs.py gives the format of a SET.
"""

from __future__ import annotations

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from labelled_logs import LabelledLog, read_set

EXCUSES = {"node", "capacity", "infra", "flaky"}


def triage(sgate: list[str], logs: list[LabelledLog]) -> list[dict]:
    paths = [str(log.path) for log in logs]
    out = subprocess.run([*sgate, "triage", "--json", *paths], stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in out.stdout.split(b"\n") if line]


def checks(log: LabelledLog, verdict: dict) -> dict[str, bool]:
    """What can be checked of a verdict, by this log's labels, and whether each holds."""
    said = verdict["category"]
    is_right = said in log.categories
    if log.lines:
        hits = [log.is_labelled(item["line"]) for item in verdict["evidence"][:10]]
        held = {"failure seen": said != "none", "first line": any(hits[:1]), "one of ten": any(hits)}
        if log.categories:
            held["category"] = is_right
        if log.categories[:1] == ("code",):
            held["code not excused"] = is_right or said not in EXCUSES
    else:
        held = {"passing called none": said == "none"}
    if log.categories and said != "none":
        held[f"{verdict['confidence']} confidence right"] = is_right
    return held


def score(sgate: list[str], logs: list[LabelledLog], show_misses: bool) -> dict[str, list[bool]]:
    results = defaultdict(list)
    for log, verdict in zip(logs, triage(sgate, logs), strict=True):
        held = checks(log, verdict)
        for name, holds in held.items():
            results[name].append(holds)
        if show_misses and not all(held.values()):
            cited = [item["line"] for item in verdict["evidence"]]
            print(f"{log.name}: {verdict['category']} at {cited}, want {log.categories} at {log.lines}")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path, metavar="SET")
    parser.add_argument("--sgate", default=[sys.executable, "-m", "sgate"], type=shlex.split)
    parser.add_argument("--misses", action="store_true", help="list each miss")
    args = parser.parse_args()
    for path in args.sets:
        with tempfile.TemporaryDirectory() as scratch:
            logs = read_set(path, Path(scratch))
            results = score(args.sgate, logs, args.misses)
        print(f"{path}: {len(logs)} logs of {len({log.project for log in logs})} projects")
        for name, held in sorted(results.items()):
            print(f"  {name}: {sum(held)} of {len(held)}, {sum(held) / len(held):.1%}")


if __name__ == "__main__":
    main()
