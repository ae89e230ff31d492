"""Reads a set of labelled logs.

A set is a folder, or a .tar.xz of one, whose labels.jsonl has a line for each log:

    {"id": "a", "project": "p", "file": "logs/a.log", "lines": [[7, 9]], "category": "code", "also_ok": []}

`lines` are the ranges that explain the failure, and are empty for a job that passed. `category` may be left
out, and `also_ok` lists others that can be defended. Short logs may instead be one .jsonl file, in which each
label holds its `log`, and as `evidence` a piece of each line that explains it.
"""

from __future__ import annotations

import json
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class LabelledLog:
    """A job's log, the ranges of its lines that explain the failure, and the categories that are right."""

    set_name: str
    name: str
    project: str
    path: Path
    lines: list[list[int]]
    categories: tuple[str, ...]  # the best first

    def is_labelled(self, number: int) -> bool:
        return any(first <= number <= last for first, last in self.lines)


def read_set(path: Path, scratch: Path) -> list[LabelledLog]:
    """The logs of a set. Those that are not files yet are written below `scratch`."""
    folder = path if path.is_dir() else Path(tempfile.mkdtemp(dir=scratch))
    if path.suffix == ".jsonl":
        labels = list(_write_out(path, folder))
    else:
        if path.is_file():
            with tarfile.open(path) as archive:
                archive.extractall(folder, filter="data")
        labels = _records(folder / "labels.jsonl")
    return [
        LabelledLog(
            set_name=str(path),
            name=label["id"],
            project=label.get("project", label["id"]),
            path=folder / label["file"],
            lines=label["lines"],
            categories=tuple(filter(None, (label.get("category"), *label.get("also_ok", ())))),
        )
        for label in labels
    ]


def _records(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().split("\n") if line]


def _write_out(path: Path, folder: Path) -> Iterator[dict]:
    for position, case in enumerate(_records(path)):
        (folder / f"{position}.log").write_text(case["log"].rstrip("\n") + "\n")
        numbered = enumerate(case["log"].split("\n"), 1)
        lines = [[n, n] for n, line in numbered if any(text in line for text in case["evidence"])]
        yield {**case, "file": f"{position}.log", "lines": lines}
