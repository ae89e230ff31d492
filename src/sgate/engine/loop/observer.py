"""Observes one cluster: it reads the attempts' files often, and asks the scheduler as seldom as will do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import AccountingDown, AllocationStatus
from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.loop.context import RunContext
from sgate.engine.policy.attempt import ID_TRUSTED_S, Act, Observation
from sgate.engine.policy.polling import Polling, Query, next_query
from sgate.host import workdir
from sgate.model.run import Attempt
from sgate.model.scheduler import SchedulerState

_AWAITS = {Act.ASK_QUEUE: Query.QUEUE, Act.CANCEL: Query.QUEUE, Act.ASK_ACCOUNTING: Query.ACCOUNTING}
_ACCOUNTING_RETRY_S = 30
_CLOCK_SKEW_S = 60


class Observer:
    """Makes the observations of a run's attempts on one cluster, and keeps the scheduler's last answers."""

    def __init__(self, context: RunContext, cluster: Cluster) -> None:
        self._context, self._cluster = context, cluster
        self._queue: dict[str, list[AllocationStatus]] = {}  # by token
        self._queue_at = 0.0
        self._strays: list[AllocationStatus] = []
        self._records: dict[str, tuple[AllocationStatus | None, float]] = {}  # by token, with when asked
        self._accounting_failed_at = 0.0
        self._polling = Polling(0, context.clock())
        self._awaited: dict[str, Query] = {}  # by token

    def note_event(self) -> None:
        """Note that something happened, so that the scheduler is asked more often for a while."""
        self._polling = replace(self._polling, event_at=self._context.clock())

    def note_act(self, attempt: Attempt, act: Act) -> None:
        """Note which query, if any, an attempt is waiting for."""
        token = self._context.state.run.token(attempt)
        was_waiting = self._awaited.pop(token, None)
        if act in _AWAITS:
            if not self._awaited and not was_waiting:
                self._polling = replace(self._polling, awaited_since=self._context.clock())
            self._awaited[token] = _AWAITS[act]
            if not was_waiting:
                self.note_event()

    def observe(self, attempts: Sequence[Attempt]) -> tuple[list[Observation], NoAnswer | None]:
        """An observation for each submitted attempt, and the error if the scheduler did not answer."""
        scheduler_error = None
        try:
            self._ask_scheduler(attempts)
        except NoAnswer as error:
            scheduler_error = error
        files = self._cluster.call(workdir.read_attempts, [attempt.paths for attempt in attempts])
        down = self._context.clock() < self._accounting_failed_at + _ACCOUNTING_RETRY_S
        observations = []
        for attempt, found in zip(attempts, files, strict=True):
            token = self._context.state.run.token(attempt)
            record, record_at = self._records.get(token, (None, 0))
            queue = tuple(self._queue.get(token, ()))
            accounts = self._cluster.scheduler.keeps_accounts
            observations.append(Observation(found, queue, self._queue_at, record, record_at, accounts, down))
        return observations, scheduler_error

    def take_strays(self) -> list[AllocationStatus]:
        """The live jobs of ended attempts in the last answer: submissions that timed out, and came late."""
        strays, self._strays = self._strays, []
        return strays if self._context.clock() < self._queue_at + ID_TRUSTED_S else []

    def _ask_scheduler(self, attempts: Sequence[Attempt]) -> None:
        """Make the query that `policy.polling` calls for, if any. It serves all attempts together."""
        now, tokens = self._context.clock(), {self._context.state.run.token(each): each for each in attempts}
        self._awaited = {token: query for token, query in self._awaited.items() if token in tokens}
        self._polling = replace(self._polling, least_gap_s=self._cluster.scheduler.query_gap_s)
        query = next_query(self._polling, self._awaited.values(), min(each.sent_at for each in attempts), now)
        if not query:
            return
        try:
            if query is Query.ACCOUNTING:
                due = {token: each for token, each in tokens.items() if each.result or token in self._awaited}
                self._ask_accounting(due, now)
            else:
                self._polling = replace(self._polling, queue_asked_at=now)
                self._ask_queue(attempts, now)
        finally:
            self._polling = replace(self._polling, asked=query, asked_at=self._context.clock())

    def _ask_queue(self, attempts: Sequence[Attempt], now: float) -> None:
        queue = defaultdict(list)
        for job in self._cluster.scheduler.queue([each for attempt in attempts for each in attempt.job_ids]):
            queue[job.token].append(job)
        self._queue, self._queue_at = queue, now
        self._strays = [job for jobs in queue.values() for job in jobs if self._is_stray(job)]

    def _is_stray(self, job: AllocationStatus) -> bool:
        state = self._context.state
        key, _, name = job.token.rpartition("/")[0].partition("/")
        if key != state.run.key or not (job.meaning.waiting or job.meaning is SchedulerState.RUNNING):
            return False
        own = (each for each in state.attempts.get(name, ()) if state.run.token(each) == job.token)
        return any(not each.live and not each.held_until for each in own)

    def _ask_accounting(self, attempts: dict[str, Attempt], now: float) -> None:
        ids = [each for attempt in attempts.values() for each in attempt.job_ids]
        try:
            records = self._cluster.scheduler.accounting(ids)
        except AccountingDown as error:
            self._accounting_failed_at = self._context.clock()
            self._context.notify(
                f"Accounting on {self._cluster.name} does not answer ({error}). "
                "Working from the queue and the result files."
            )
            return
        self._accounting_failed_at = 0
        by_id = {record.id: record for record in records}
        for token, attempt in attempts.items():
            found = (by_id[job_id] for job_id in attempt.job_ids if job_id in by_id)
            self._records[token] = (next((each for each in found if _is_of(each, attempt, token)), None), now)


def _is_of(record: AllocationStatus, attempt: Attempt, token: str) -> bool:
    """Whether an accounting record is of this attempt. The id is not enough: an older job may have had it."""
    if attempt.job_id not in (None, record.number):
        return False
    if record.token:
        return record.token == token
    # A short job's end reaches accounting seconds before its start, which carries the token.
    return (record.submitted_at or 0) > attempt.created - _CLOCK_SKEW_S
