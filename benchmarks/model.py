"""Put a real model behind `sgate triage --explain` and `/bot review`, and print what it says.

    python benchmarks/model.py --url http://127.0.0.1:8081/v1 [--name local] [--key-env VARIABLE]

Each case plants one fault in a small program, whose real output is the log. An answer "names the fault" if it
holds a word that the right fix needs and the log lacks. That is a rough measure: read the answers too.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from sgate.bot.followups.run import review_markdown
from sgate.site.load import load_site

PROGRAM = """\
def slot(ring, index):
    return ring[index % len(ring)]


def mean(values):
    if not values:
        return 0
    return sum(values) / len(values)


def ranks(environment):
    return int(environment["WORLD_SIZE"])


assert slot([5, 6], 3) == 6
assert mean([]) == 0
assert ranks({"WORLD_SIZE": "8"}) - 1 == 7
"""
# The right text, the faulty one, its line, and what a right answer mentions.
FAULTS = [
    ("index % len(ring)", "index", 2, r"%|modul|wrap"),
    ("if not values:", "if values is None:", 6, r"empty|not values"),
    ('int(environment["WORLD_SIZE"])', 'environment["WORLD_SIZE"]', 12, r"int\(|conver|cast"),
    ('environment["WORLD_SIZE"]', 'environment["WORLDSIZE"]', 12, r"underscore|typo|spell|renam"),
]


def make_change(folder: Path, program: str) -> None:
    git = ["git", "-C", str(folder), "-c", "user.name=test", "-c", "user.email=test@example.org"]
    folder.mkdir()
    subprocess.run([*git, "init", "-q"], check=True)
    for text in (PROGRAM, program):
        (folder / "ring.py").write_text(text)
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-qm", "Simplify the helpers"], check=True)


def try_fault(folder: Path, right: str, wrong: str, line: int, words: str) -> dict[str, float]:
    make_change(folder, PROGRAM.replace(right, wrong))
    log = subprocess.run([sys.executable, "ring.py"], cwd=folder, capture_output=True).stderr

    def triage(*flags: str) -> dict:
        command = [sys.executable, "-m", "sgate", "triage", "-", "--json", "--base", "HEAD~", *flags]
        return json.loads(subprocess.check_output(command, input=log, cwd=folder))

    started = time.monotonic()
    verdict = triage("--explain")
    seconds = time.monotonic() - started
    explanation = verdict.pop("explanation") or {}
    review = review_markdown(load_site(), folder, "HEAD~")
    print(f"{right} -> {wrong}\n{json.dumps(explanation)}\n{review}\n", flush=True)
    return {
        "verdicts unchanged": verdict == triage(),
        "explained": bool(explanation),
        "name the fault": bool(
            re.search(words, f"{explanation.get('cause')} {explanation.get('fix')}", re.I)
        ),
        "citations dropped": explanation.get("dropped", 0),
        "reviews on the faulty line": f"`ring.py:{line}`:" in review,
        "seconds an explanation": seconds / len(FAULTS),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--url", required=True)
    parser.add_argument("--name", default="local")
    parser.add_argument("--key-env")
    parser.add_argument("--timeout", default="5m")
    model = {key: value for key, value in vars(parser.parse_args()).items() if value}
    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "site.yml").write_text(json.dumps({"model": model}))
        os.environ.update(SGATE_CONFIG=str(scratch / "site.yml"), SGATE_HOME=str(scratch / "home"))
        for number, fault in enumerate(FAULTS):
            totals.update(try_fault(scratch / str(number), *fault))
        make_change(scratch / "sound", PROGRAM.replace("values", "samples"))
        review = review_markdown(load_site(), scratch / "sound", "HEAD~")
        print(f"A harmless change\n{review}\n")
        totals["findings on a harmless change"] = review.count("\n- ")
    print(f"{len(FAULTS)} faults: " + ", ".join(f"{name} {value:.3g}" for name, value in totals.items()))


if __name__ == "__main__":
    main()
