"""Train the ranking of lines on labelled logs, and write triage/ranking/weights.json.

benchmarks/labelled_logs.py gives the format of a SET.

Signatures that were written from a log flatter it. So each log is read three times: with all signatures,
without the patterns that match in only a few projects, and with no pattern of an error.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import sys
import tempfile
import zlib
from collections import defaultdict
from pathlib import Path
from unittest import mock

from fit import Example, fit
from readings import READINGS, Pattern, case_with, matching_patterns, read_log, readings_of

from benchmarks.labelled_logs import LabelledLog, read_set
from sgate.triage.diagnose.outlived import without_outlived
from sgate.triage.diagnose.rank import rank_matches
from sgate.triage.ranking import model
from sgate.triage.ranking.features import line_features
from sgate.triage.verdict import verdict_of

FOLDS = 8


def examples_of(labelled: LabelledLog, readings: list[set[Pattern]]) -> list[Example]:
    log = read_log(labelled)
    examples = []
    for position, patterns in enumerate(readings):
        if position and patterns == readings[position - 1]:
            examples.append(examples[-1])
            continue
        case = without_outlived(case_with(log, patterns))
        features = line_features(case, rank_matches(case))
        marks = [labelled.is_labelled(log.lines[index].number) for index in features]
        rows = [list(map(sys.intern, names)) for names in features.values()]
        examples.append(Example(labelled.project, rows, marks))
    return examples


def hits(labelled: LabelledLog, readings: list[set[Pattern]], weights: dict[str, float]) -> list[list[bool]]:
    """For each reading, which of the verdict's first ten lines of evidence are labelled."""
    log = read_log(labelled)
    with mock.patch.object(model, "load_weights", return_value=weights):
        verdicts = [verdict_of(case_with(log, patterns)) for patterns in readings]
    return [[labelled.is_labelled(item.line) for item in verdict.evidence[:10]] for verdict in verdicts]


def fold_of(project: str) -> int:
    return zlib.crc32(project.encode()) % FOLDS


def report(logs: list[LabelledLog], results: list[list[list[bool]]]) -> None:
    groups = defaultdict(list)
    for log, result in zip(logs, results, strict=True):
        for reading, found in zip(READINGS, result, strict=True):
            groups[log.set_name, reading].append(found)
    for (name, reading), group in groups.items():
        first, ten = (sum(any(found[:count]) for found in group) / len(group) for count in (1, 10))
        print(f"{name}, {len(group)} logs, {reading}: first line {first:.0%}, one of ten {ten:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        "scripts/train-ranking", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sets", nargs="+", type=Path, metavar="SET")
    parser.add_argument(
        "--validate",
        action="store_true",
        help="write nothing; score whole verdicts, each with weights that were trained without its project",
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, multiprocessing.Pool() as pool:
        logs = [log for path in args.sets for log in read_set(path, Path(scratch)) if log.lines]
        matching = pool.map(matching_patterns, logs, chunksize=5)
        tasks = list(zip(logs, readings_of(logs, matching), strict=True))
        examples = [example for some in pool.starmap(examples_of, tasks, chunksize=5) for example in some]
        if not args.validate:
            weights = fit(examples, len(READINGS))
            model.WEIGHTS_FILE.write_text(json.dumps(weights, indent=0) + "\n")
            print(f"Wrote {len(weights)} weights, from {len(logs)} logs, to {model.WEIGHTS_FILE}")
            return
        others = ([item for item in examples if fold_of(item.project) != fold] for fold in range(FOLDS))
        by_fold = [fit(kept, len(READINGS)) for kept in others]
        checks = [(log, readings, by_fold[fold_of(log.project)]) for log, readings in tasks]
        report(logs, pool.starmap(hits, checks, chunksize=5))


if __name__ == "__main__":
    main()
