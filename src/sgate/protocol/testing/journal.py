"""An attempt's test results, one a line, written as they come so that a lost node loses few."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from sgate.protocol import codec
from sgate.protocol.files import list_folder, read_plain, write_atomically
from sgate.protocol.testing.records import TestResult, TestStatus

PROCESS = "(test process)"  # stands for a test in the outcome of a process that failed outside any test


class ResultJournal:
    def __init__(self, path: Path) -> None:
        self.path = path

    def append(self, outcomes: Iterable[TestResult]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with open(self.path, "a", encoding="ascii") as file:  # closed each time, which makes NFS send it
            file.write(_lines(outcomes))

    def replace(self, outcomes: Iterable[TestResult]) -> None:
        os.makedirs(self.path.parent, exist_ok=True)
        write_atomically(self.path, _lines(outcomes))

    def read(self) -> list[TestResult]:
        if self.path.name not in list_folder(self.path.parent):
            return []
        outcomes = []
        for line in read_plain(self.path).splitlines():
            with contextlib.suppress(*codec.DAMAGED):  # as by a node's failure; that test has no result
                outcomes.append(codec.loads(TestResult, line))
        return outcomes


def vouched_for(outcomes: Sequence[TestResult]) -> list[TestResult]:
    """All but the passes in a process that then failed outside any test: any of them may be why."""
    spoilt = {(each.attempt, each.process) for each in outcomes if each.test == PROCESS}
    return [
        each
        for each in outcomes
        if each.test != PROCESS
        and (each.status is TestStatus.FAILED or (each.attempt, each.process) not in spoilt)
    ]


def _lines(outcomes: Iterable[TestResult]) -> str:
    return "".join(f"{codec.dumps(outcome)}\n" for outcome in outcomes)
