"""The queue that a job's shards take their tests from.

Nothing here is ever changed or removed, and nothing needs a lock. To claim is to make a symbolic link
whose target is the attempt's number, which is atomic on NFS and Lustre. The claims of a released attempt
are void whenever they were made, so a shard that was given up for lost but lives on does no harm.
"""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sgate.protocol import codec
from sgate.protocol.files import list_folder, read_plain, write_atomically
from sgate.protocol.testing.journal import ResultJournal, trusted_results
from sgate.protocol.testing.records import TestResult, TestStatus


@dataclass(frozen=True)
class BatchPlan:
    """A job's tests, cut into batches. Each shard may make one; the first to be published holds for all."""

    batches: tuple[tuple[str, ...], ...]  # in the order that they are taken
    settled: tuple[TestResult, ...] = ()  # the tests that need not run
    unmatched: tuple[str, ...] = ()  # a sentence for each waive that names no test
    open_at: float = 0  # until then, only the shard that made the plan takes batches


@dataclass(frozen=True)
class QueueState:
    """How much of a queue is left."""

    planned: bool  # false until a shard has collected the tests
    unclaimed: int = 0  # batches

    @property
    def drained(self) -> bool:
        """Whether a shard that starts now would find nothing to do."""
        return self.planned and not self.unclaimed


class Queue:
    """The test queue in a job's folder: the plan, the claims on its batches, and each attempt's results."""

    def __init__(self, job: Path) -> None:
        self.root = job / "tests"
        self._claims = self.root / "claims"
        self._journals = self.root / "journals"
        self._released = self.root / "released"

    def state(self) -> QueueState:
        author = self.author()
        if author is None:
            return QueueState(planned=False)
        return QueueState(True, sum(1 for _ in self._free(_read(self.root / f"size-{author}", int))))

    def plan(self) -> BatchPlan | None:
        """The plan that holds; None until a shard has published one."""
        if (author := self.author()) is None:
            return None
        return _read(self.root / f"plan-{author}", partial(codec.loads, BatchPlan))

    def publish(self, plan: BatchPlan, attempt: int) -> BatchPlan:
        """Offer a plan, and return the one that holds."""
        if self.author() is None:
            self._claims.mkdir(parents=True, exist_ok=True)
            write_atomically(self.root / f"plan-{attempt}", codec.dumps(plan))
            write_atomically(self.root / f"size-{attempt}", str(len(plan.batches)))
            _claim(self.root / "author", attempt)
        return self.plan() or plan

    def take(self, plan: BatchPlan, attempt: int, only: int | None = None) -> tuple[str, ...]:
        """Claim the next batch, or `only` that one, and return its tests that have no result, if any."""
        if attempt in _numbers(self._released):
            return ()
        for batch, holders in self._free(len(plan.batches)):
            if only in (None, batch) and _claim(self._claims / f"{batch}.{holders}", attempt):
                earlier = {_owner(self._claims / f"{batch}.{before}") for before in range(holders)}
                done = {result.test for owner in earlier for result in self.outcomes(owner)}
                if left := tuple(test for test in plan.batches[batch] if test not in done):
                    return left
        return ()

    def release(self, attempt: int, *, failures_too: bool, passes_too: bool = False) -> None:
        """Put back the tests that an attempt held and did not finish; if asked, also finished ones.

        Only the first call for an attempt counts.
        """
        if attempt in _numbers(self._released):
            return
        results = self.journal(attempt).read()
        failed = {result.test for result in results if result.status is TestStatus.FAILED}
        trusted = trusted_results(results)
        kept = [each for each in trusted if not (failures_too if each.test in failed else passes_too)]
        ResultJournal(self._released / str(attempt)).replace(kept)

    def journal(self, attempt: int) -> ResultJournal:
        return ResultJournal(self._journals / str(attempt))

    def attempts(self) -> list[int]:
        """The numbers of the attempts that have results."""
        return sorted(_numbers(self._journals))

    def outcomes(self, attempt: int) -> list[TestResult]:
        """An attempt's results that count, in the order that it got them."""
        if attempt in _numbers(self._released):
            return ResultJournal(self._released / str(attempt)).read()
        return self.journal(attempt).read()

    def author(self) -> int | None:
        """The attempt whose plan holds."""
        if "author" not in list_folder(self.root):
            return None
        return _owner(self.root / "author")

    def _free(self, batches: int) -> Iterator[tuple[int, int]]:
        """Each batch that nobody holds, with how many have held it."""
        claims, released = set(list_folder(self._claims)), _numbers(self._released)
        for batch in range(batches):
            holders = 0
            while f"{batch}.{holders}" in claims:
                holders += 1
            if not holders or (released and _owner(self._claims / f"{batch}.{holders - 1}") in released):
                yield batch, holders


def _claim(link: Path, attempt: int) -> bool:
    with contextlib.suppress(FileExistsError):  # NFS also says so when it repeats a call that succeeded
        os.symlink(str(attempt), link)
    return _owner(link) == attempt


def _owner(link: Path) -> int:
    with _undamaged(link):
        return int(os.readlink(link))


def _read(path: Path, parse: Callable[[bytes], codec.T]) -> codec.T:
    with _undamaged(path):
        return parse(read_plain(path))


@contextlib.contextmanager
def _undamaged(path: Path) -> Iterator[None]:
    try:
        yield
    except codec.DAMAGED:
        raise OSError(errno.EIO, "The file is damaged", str(path)) from None


def _numbers(folder: Path) -> set[int]:
    return {int(name) for name in list_folder(folder) if name.isdecimal()}
