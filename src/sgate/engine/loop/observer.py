"""Observes one cluster: it reads the run's files often, and asks the scheduler as seldom as will do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import AccountingDown, AllocationStatus
from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.loop.context import RunContext
from sgate.engine.policy.allocation import Act, Observation, has_come_back
from sgate.engine.policy.polling import Polling, Query, files_gap_s, next_query
from sgate.host import folders
from sgate.model.allocation import Allocation
from sgate.model.run import Attempt, Phase
from sgate.protocol.allocation import AllocationFiles, AttemptFiles

_AWAITS = {Act.ASK_QUEUE: Query.QUEUE, Act.CANCEL: Query.QUEUE, Act.ASK_ACCOUNTING: Query.ACCOUNTING}
_ACCOUNTING_RETRY_S = 30
_CLOCK_SKEW_S = 60
_LATE_CLAIM_S = 120  # a shared file system may show a claim after its allocation has ended


class Observer:
    """Observes a run's allocations and attempts on one cluster, and keeps the scheduler's last answers."""

    def __init__(self, context: RunContext, cluster: Cluster, offered_to: Mapping[str, set[int]]) -> None:
        """`offered_to` has, by an attempt's key, the allocations that may claim it."""
        self._context, self._cluster, self._offered_to = context, cluster, offered_to
        self.queue_at = 0.0
        self._queue: dict[str, list[AllocationStatus]] = {}  # by token
        self._records: dict[int, tuple[AllocationStatus | None, float]] = {}  # with when they were asked for
        self._files: dict[int, AllocationFiles] = {}
        self._attempt_files: dict[str, AttemptFiles] = {}
        self._news_at = context.clock()  # when any of the files last changed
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
        if self._is_time_to_read(allocations, attempts):
            self._read_files(allocations, attempts)
        return [self._attempt_files.get(each.key, AttemptFiles()) for each in attempts], scheduler_error

    def last_seen(self, allocation: Allocation) -> Observation:
        record, record_at = self._records.get(allocation.number, (None, 0))
        if record and not _is_of(record, allocation):  # a competing submission's, which has lost since
            record, record_at = None, 0
        files = self._files.get(allocation.number, AllocationFiles())
        queue, accounts = (
            tuple(self._queue.get(allocation.paths.token, ())),
            self._cluster.scheduler.keeps_accounts,
        )
        is_down = self._context.clock() < self._accounting_failed_at + _ACCOUNTING_RETRY_S
        return Observation(files, queue, self.queue_at, record, record_at, accounts, is_down, self._files_at)

    def _is_time_to_read(self, allocations: Sequence[Allocation], attempts: Sequence[Attempt]) -> bool:
        if self._awaited or self._polling.asked_at >= self._files_at:
            return True
        if any(each.stopping or each.end or each.result for each in attempts):
            return True
        now, changed_at = self._context.clock(), max(self._news_at, self._polling.event_at)
        return not all(each.is_open for each in allocations) or now >= self._files_at + files_gap_s(
            now - changed_at
        )

    def _read_files(self, allocations: Sequence[Allocation], attempts: Sequence[Attempt]) -> None:
        """Read the folders in which something may have happened.

        For all the allocations that only wait, and the attempts that no other may claim, one folder will do.
        """
        now = self._context.clock()
        waiting = {each.number: each.paths for each in allocations if self._only_waits(each)}
        if waiting:
            for number in self._cluster.call(folders.announced, next(iter(waiting.values()))):
                waiting.pop(number, None)
        state = self._context.state.allocations

        def may_claim(number: int | None) -> bool:
            allocation = state.get(number or 0)
            return bool(
                allocation and number not in waiting and now < (allocation.ended or now) + _LATE_CLAIM_S
            )

        def may_have_news(attempt: Attempt) -> bool:
            if attempt.claim or attempt.stopping or attempt.phase is not Phase.SENT:
                return not (attempt.end and attempt.result)
            is_own_awake = attempt.allocation is not None and attempt.allocation not in waiting
            return is_own_awake or any(map(may_claim, self._offered_to.get(attempt.key, ())))

        allocations = [each for each in allocations if each.number not in waiting]
        attempts = list(filter(may_have_news, attempts))
        of_allocations, of_attempts = list[AllocationFiles](), list[AttemptFiles]()
        if allocations or attempts:
            paths = [each.paths for each in allocations], [each.paths for each in attempts]
            of_allocations, of_attempts = self._cluster.call(folders.read_folders, *paths)
        before, self._files_at = (self._files, self._attempt_files), now
        self._files = {each.number: found for each, found in zip(allocations, of_allocations, strict=True)}
        self._attempt_files = {each.key: found for each, found in zip(attempts, of_attempts, strict=True)}
        if (self._files, self._attempt_files) != before:
            self._news_at = now

    def _only_waits(self, allocation: Allocation) -> bool:
        """Whether nothing but its start can happen to an allocation, as far as the queue has told."""
        if allocation.start or allocation.in_doubt or not (allocation.live and allocation.is_open):
            return False
        seen = self.last_seen(allocation)
        is_queued = (
            all(job.meaning.waiting for job in seen.queue)
            if seen.queue
            else self.queue_at <= allocation.sent_at
        )
        return is_queued and not (seen.files.claimed or seen.record)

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
