"""Observes one cluster: it reads the run's files often, and asks the scheduler as seldom as will do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import AccountingDown, AllocationStatus
from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.folder_watch import FolderWatch
from sgate.engine.policy.allocation import Act, Observation, has_come_back
from sgate.engine.policy.polling import Polling, Query, next_query
from sgate.model.allocation import Allocation
from sgate.model.run import Attempt
from sgate.protocol.allocation import AttemptFiles

_AWAITS = {Act.ASK_QUEUE: Query.QUEUE, Act.CANCEL: Query.QUEUE, Act.ASK_ACCOUNTING: Query.ACCOUNTING}
_ACCOUNTING_RETRY_S = 30
_CLOCK_SKEW_S = 60


class Observer:
    """Observes a run's allocations and attempts on one cluster, and keeps the scheduler's last answers."""

    def __init__(self, context: RunContext, cluster: Cluster, folders: FolderWatch) -> None:
        self._context, self._cluster, self._folders = context, cluster, folders
        self.queue_at = 0.0
        self._queue: dict[str, list[AllocationStatus]] = {}  # by token
        self._records: dict[int, tuple[AllocationStatus | None, float]] = {}  # with when they were asked for
        self._files_at = self._accounting_failed_at = 0.0
        self._polling = Polling(0, context.clock())
        self._awaited: dict[str, tuple[Query, int]] = {}  # by who waits: the query, and on which allocation

    def note_event(self) -> None:
        """Note that something happened, so that the scheduler is asked more often for a while."""
        self._polling = replace(self._polling, event_at=self._context.clock())

    def note_act(self, who: str, allocation: int, act: Act) -> None:
        """Note which query about an allocation, if any, it or an attempt is waiting for."""
        was_waiting = self._awaited.pop(who, None)
        if act in _AWAITS:
            if not self._awaited and not was_waiting:
                self._polling = replace(self._polling, awaited_since=self._context.clock())
            self._awaited[who] = (_AWAITS[act], allocation)
            if not was_waiting:
                self.note_event()

    def observe(
        self, allocations: Sequence[Allocation], attempts: Sequence[Attempt]
    ) -> tuple[list[AttemptFiles], NoAnswer | None]:
        """Look at them all. Returns the attempts' files, and the error if the scheduler did not answer."""
        scheduler_error = None
        try:
            if allocations:
                self._ask_scheduler(allocations, attempts)
        except NoAnswer as error:
            scheduler_error = error
        awaited = {number for _, number in self._awaited.values()}
        calm = [each for each in allocations if each.number not in awaited and self._is_calm(each)]
        queued = {each.number for each in calm if self._is_queued(each)}
        self._files_at = self._context.clock()
        return self._folders.read(
            allocations, attempts, {each.number for each in calm}, queued
        ), scheduler_error

    def last_seen(self, allocation: Allocation) -> Observation:
        record, record_at = self._records.get(allocation.number, (None, 0))
        if record and not _is_of(record, allocation):  # a competing submission's, which has lost since
            record, record_at = None, 0
        files = self._folders.of_allocation(allocation)
        queue, accounts = (
            tuple(self._queue.get(allocation.paths.token, ())),
            self._cluster.scheduler.keeps_accounts,
        )
        is_down = self._context.clock() < self._accounting_failed_at + _ACCOUNTING_RETRY_S
        return Observation(files, queue, self.queue_at, record, record_at, accounts, is_down, self._files_at)

    def _is_calm(self, allocation: Allocation) -> bool:
        """Whether an allocation goes on waiting or working, for all that sgate and the scheduler know."""
        record, _ = self._records.get(allocation.number, (None, 0))
        if allocation.in_doubt or not allocation.is_open or (record and record.ended):
            return False
        jobs = self._queue.get(allocation.paths.token, ())
        return any(not job.ended for job in jobs) or self.queue_at <= allocation.sent_at

    def _is_queued(self, allocation: Allocation) -> bool:
        jobs = self._queue.get(allocation.paths.token, ())
        has_begun = allocation.start or self._folders.of_allocation(allocation).claimed
        return not has_begun and all(job.meaning.waiting for job in jobs)

    def _ask_scheduler(self, allocations: Sequence[Allocation], attempts: Sequence[Attempt]) -> None:
        """Make the query that `policy.polling` calls for, if any. It serves all allocations together."""
        now, watched = (
            self._context.clock(),
            {*(each.key for each in attempts), *(each.folder for each in allocations)},
        )
        self._awaited = {who: awaited for who, awaited in self._awaited.items() if who in watched}
        self._polling = replace(self._polling, least_gap_s=self._cluster.scheduler.query_gap_s)
        awaited = [query for query, _ in self._awaited.values()]
        if not (query := next_query(self._polling, awaited, min(each.sent_at for each in allocations), now)):
            return
        try:
            if query is Query.ACCOUNTING:
                numbers = {number for _, number in self._awaited.values()}
                numbers.update(each.allocation or 0 for each in attempts if each.result or each.end)
                self._ask_accounting(
                    [each for each in allocations if each.number in numbers or not each.is_open], now
                )
            else:
                self._polling = replace(self._polling, queue_asked_at=now)
                self._ask_queue(allocations, now)
        finally:
            self._polling = replace(self._polling, asked=query, asked_at=self._context.clock())

    def _ask_queue(self, allocations: Sequence[Allocation], now: float) -> None:
        queue, state = defaultdict(list), self._context.state
        for job in self._cluster.scheduler.queue(
            [each for allocation in allocations for each in allocation.job_ids]
        ):
            queue[job.token].append(job)
        self._queue, self.queue_at = queue, now
        for ended in [each for each in state.allocations.values() if not each.live]:
            if ended.cluster == self._cluster.name and has_come_back(ended, self.last_seen(ended)):
                self._records.pop(ended.number, None)
                state.put_allocation(replace(ended, ended=None, closing=True, cancelling=True))

    def _ask_accounting(self, allocations: Sequence[Allocation], now: float) -> None:
        try:
            records = self._cluster.scheduler.accounting(
                [job for each in allocations for job in each.job_ids]
            )
        except AccountingDown as error:
            self._accounting_failed_at = self._context.clock()
            self._context.notify(
                f"Accounting on {self._cluster.name} does not answer ({error}). "
                "Working from the queue and the result files."
            )
            return
        self._accounting_failed_at = 0
        by_id = {record.id: record for record in records}
        for allocation in allocations:
            found = (by_id[job_id] for job_id in allocation.job_ids if job_id in by_id)
            self._records[allocation.number] = (
                next((each for each in found if _is_of(each, allocation)), None),
                now,
            )


def _is_of(record: AllocationStatus, allocation: Allocation) -> bool:
    """Whether a record is of this allocation. Its id is not enough: an older job may have had it."""
    if allocation.job_id not in (None, record.number):
        return False
    if record.token:
        return record.token == allocation.paths.token
    # A short job's end reaches accounting seconds before its start, which carries the token.
    return (record.submitted_at or 0) > allocation.created - _CLOCK_SKEW_S
