"""Reads the folders of a run's allocations and attempts, as seldom as will do: they are on a shared disk."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sgate.cluster.cluster import Cluster
from sgate.engine.loop.context import RunContext
from sgate.engine.policy.polling import files_gap_s
from sgate.host import folders
from sgate.model.allocation import Allocation
from sgate.model.run import Attempt, Phase
from sgate.protocol.allocation import AllocationFiles, AttemptFiles

T = TypeVar("T")
_LATE_CLAIM_S = 120  # a shared file system may show a claim after its allocation has ended


@dataclass
class _Reading(Generic[T]):
    """What a folder last showed, and when."""

    files: T
    changed_at: float
    read_at: float = 0

    def is_due(self, now: float, news_at: float = 0) -> bool:
        return now >= self.read_at + files_gap_s(now - max(self.changed_at, news_at))

    def update(self, files: T, now: float) -> None:
        if files != self.files:
            self.files, self.changed_at = files, now
        self.read_at = now


class FolderWatch:
    """Reads each folder the less often, the longer it has not changed.

    Allocations that wait in the queue are not read at all, nor the attempts that only they may claim. One
    folder tells which of them have begun.
    """

    def __init__(self, context: RunContext, cluster: Cluster, offered_to: Mapping[str, set[int]]) -> None:
        """`offered_to` has, by an attempt's key, the allocations that may claim it."""
        self._context, self._cluster, self._offered_to = context, cluster, offered_to
        self._allocations: dict[int, _Reading[AllocationFiles]] = {}
        self._attempts: dict[str, _Reading[AttemptFiles]] = {}
        self._announced = _Reading(set[int](), context.clock())
        self._news_at = context.clock()  # of any folder

    def of_allocation(self, allocation: Allocation) -> AllocationFiles:
        reading = self._allocations.get(allocation.number)
        return reading.files if reading else AllocationFiles()

    def read(
        self,
        allocations: Sequence[Allocation],
        attempts: Sequence[Attempt],
        calm: Collection[int],
        queued: Collection[int],
    ) -> list[AttemptFiles]:
        """Read what is due, and return all the attempts' files.

        `calm` are the allocations of which nothing is expected soon, and `queued` those of them that wait.
        """
        now = self._context.clock()
        self._allocations = {
            each.number: self._allocations.get(each.number) or _Reading(AllocationFiles(), now)
            for each in allocations
        }
        self._attempts = {
            each.key: self._attempts.get(each.key) or _Reading(AttemptFiles(), now) for each in attempts
        }
        if queued and self._announced.is_due(now, max(each.sent_at for each in allocations)):
            self._announced.update(set(self._cluster.call(folders.announced, allocations[0].paths)), now)
        waiting = set(queued) - self._announced.files
        due_allocations = [
            each
            for each in allocations
            if each.number not in calm
            or (each.number not in waiting and self._allocations[each.number].is_due(now))
        ]
        due_attempts = [each for each in attempts if self._is_due(each, calm, waiting, now)]
        if due_allocations or due_attempts:
            self._read(due_allocations, due_attempts, now)
        return [self._attempts[each.key].files for each in attempts]

    def _read(self, allocations: Sequence[Allocation], attempts: Sequence[Attempt], now: float) -> None:
        paths = [each.paths for each in allocations], [each.paths for each in attempts]
        of_allocations, of_attempts = self._cluster.call(folders.read_folders, *paths)
        for allocation, files in zip(allocations, of_allocations, strict=True):
            self._allocations[allocation.number].update(files, now)
        for attempt, found in zip(attempts, of_attempts, strict=True):
            (reading := self._attempts[attempt.key]).update(found, now)
            if found.end and (own := self._allocations.get(attempt.allocation or 0)):
                own.changed_at = max(own.changed_at, reading.changed_at)  # it may end too
        readings: list[_Reading[Any]] = [*self._allocations.values(), *self._attempts.values()]
        self._news_at = max(self._news_at, *(each.changed_at for each in readings))

    def _is_due(self, attempt: Attempt, calm: Collection[int], waiting: set[int], now: float) -> bool:
        reading, own = self._attempts[attempt.key], attempt.allocation
        if attempt.end and attempt.result:
            return False
        if attempt.stopping or attempt.end or attempt.phase is not Phase.SENT or (own and own not in calm):
            return True
        if attempt.claim:
            return reading.is_due(now)
        allocations = self._context.state.allocations
        awake = (
            allocations.get(number) for number in {own or 0, *self._offered_to.get(attempt.key, ())} - waiting
        )
        may_be_claimed = any(each and now < (each.ended or now) + _LATE_CLAIM_S for each in awake)
        return may_be_claimed and reading.is_due(now, self._news_at)
