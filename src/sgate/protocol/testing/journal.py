"""An attempt's test results, one a line, written as they come so that a lost node loses few."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sgate.protocol import codec
from sgate.protocol.files import list_folder, write_atomically
from sgate.protocol.testing.records import TestResult, TestStatus

MOST_BYTES = 2 << 30  # more than the most tests make, with their names and texts cut
_LONGEST_LINE_BYTES = 1 << 20
PROCESS = "(test process)"  # stands for a test in the result of a process that failed outside any test


class ResultJournal:
    """A file of test results, each a line of JSON. A damaged line is skipped."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def append(self, results: Iterable[TestResult]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with open(self.path, "a", encoding="ascii") as file:  # closed each time, which makes NFS send it
            file.write(_lines(results))

    def replace(self, results: Iterable[TestResult]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path, _lines(results))

    def read(self) -> list[TestResult]:
        if self.path.name not in list_folder(self.path.parent):
            return []
        results = []
        for line in _lines_in(self.path):
            with contextlib.suppress(*codec.DAMAGED):  # as by a node's failure; that test has no result
                results.append(codec.loads(TestResult, line))
        return results


def _lines_in(path: Path) -> Iterator[bytes]:
    """A journal's lines; none of a pipe or device in its place. Raises OSError past the limit."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        status = os.fstat(file.fileno())
        if status.st_size > MOST_BYTES:
            raise OSError(errno.EFBIG, f"The test results have more than {MOST_BYTES >> 30} GiB", str(path))
        while stat.S_ISREG(status.st_mode) and (line := file.readline(_LONGEST_LINE_BYTES)):
            yield line


def trusted_results(results: Sequence[TestResult]) -> list[TestResult]:
    """The tests' results, less the passes of a process that then failed outside any test.

    Any of those tests may have caused that failure.
    """
    failed_processes = {(result.attempt, result.process) for result in results if result.test == PROCESS}
    return [
        result
        for result in results
        if result.test != PROCESS
        and result.status is not TestStatus.UNRUN
        and (result.status is TestStatus.FAILED or (result.attempt, result.process) not in failed_processes)
    ]


def _lines(results: Iterable[TestResult]) -> str:
    return "".join(f"{codec.dumps(result)}\n" for result in results)
