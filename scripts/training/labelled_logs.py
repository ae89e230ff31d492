"""Reads sets of labelled logs, and reads each log as triage would with some signatures hidden."""

from __future__ import annotations

import dataclasses
import json
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sgate.model.failure_facts import Facts
from sgate.triage.api import Catalogue, Log, load_catalogue, read_baseline
from sgate.triage.catalogue.signature import SignatureRole
from sgate.triage.diagnose.case import Case, read_case
from sgate.triage.diagnose.matches import match_catalogue

Pattern = tuple[str, str]  # a signature's id, and one of its patterns

READINGS = ("all signatures", "rare patterns hidden", "all errors' patterns hidden")
_FEW_PROJECTS = 3
_ERRORS = (SignatureRole.CAUSE, SignatureRole.CONSEQUENCE)
catalogue = cache(load_catalogue)


@dataclass(frozen=True)
class LabelledLog:
    """A failed job's log, and the ranges of its lines that explain the failure."""

    set_name: str
    project: str
    path: Path
    lines: list[list[int]]

    def is_labelled(self, number: int) -> bool:
        return any(first <= number <= last for first, last in self.lines)

    def read(self) -> Log:
        return read_baseline(self.path, catalogue())


def read_set(path: Path, scratch: Path) -> list[LabelledLog]:
    """The failed logs of a set. Those that are not files yet are written below `scratch`."""
    folder = path if path.is_dir() else Path(tempfile.mkdtemp(dir=scratch))
    if path.suffix == ".jsonl":
        labels = list(_write_out(path, folder))
    else:
        if path.is_file():
            with tarfile.open(path) as archive:
                archive.extractall(folder, filter="data")
        labels = _records(folder / "labels.jsonl")
    return [
        LabelledLog(str(path), label.get("project", label["id"]), folder / label["file"], label["lines"])
        for label in labels
        if label["lines"]
    ]


def _records(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().split("\n") if line]


def _write_out(path: Path, folder: Path) -> Iterator[dict]:
    for position, case in enumerate(_records(path)):
        (folder / f"{position}.log").write_text(case["log"].rstrip("\n") + "\n")
        numbered = enumerate(case["log"].split("\n"), 1)
        lines = [[n, n] for n, line in numbered if any(text in line for text in case["evidence"])]
        yield {**case, "file": f"{position}.log", "lines": lines}


def matching_patterns(labelled: LabelledLog) -> set[Pattern]:
    matches = match_catalogue(labelled.read(), catalogue())
    return {(found.signature.id, found.regex_match.re.pattern) for found in matches}


def readings_of(logs: list[LabelledLog], matching: list[set[Pattern]]) -> list[list[set[Pattern]]]:
    """The patterns that each log is read with, for each of READINGS.

    A pattern that matches in only a few projects may have been written from their logs.
    """
    uses = {(pattern, log.project) for log, found in zip(logs, matching, strict=True) for pattern in found}
    projects = Counter(pattern for pattern, _ in uses)
    common = {pattern for pattern, count in projects.items() if count > _FEW_PROJECTS}
    no_errors = {pattern for pattern in common if catalogue().by_id[pattern[0]].role not in _ERRORS}
    return [[found, found & common, found & no_errors] for found in matching]


def case_with(log: Log, patterns: set[Pattern]) -> Case:
    """The log's case, with a catalogue that is cut down to these patterns."""
    signatures = []
    for id_ in sorted({id_ for id_, _ in patterns}):
        signature = catalogue().by_id[id_]
        pairs = zip(signature.patterns, signature.keywords, strict=True)
        kept = {pattern: keywords for pattern, keywords in pairs if (id_, pattern) in patterns}
        signatures.append(dataclasses.replace(signature, patterns=tuple(kept), keywords=tuple(kept.values())))
    return read_case(log, Catalogue(signatures), Facts())
