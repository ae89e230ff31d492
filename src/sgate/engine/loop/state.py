"""A run's state in memory: its jobs, attempts and allocations, an index of those that need work."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from sgate.model.allocation import Allocation
from sgate.model.run import UNSTORED_ALLOCATION, Attempt, JobRun, Phase, Purpose, Run, RunView, State
from sgate.protocol.layout import WorkDir
from sgate.store.records import lost_job
from sgate.store.savings import count_savings
from sgate.store.store import Store

_Attempts = dict[tuple[int, int], Attempt]  # by their job's position in the run, and their number


class RunState:
    """The run that a driver works on, in memory. Changes reach the store at `flush`, all at once."""

    def __init__(self, store: Store, run_id: int) -> None:
        self._store = store
        view, lost = _without_gaps(store.runs.view(run_id))
        self.run = view.run
        self.jobs = {job.name: job for job in view.jobs}
        self.attempts = dict(view.attempts)
        self.needed = {need.job for job in view.jobs if not job.state.ended for need in job.definition.needs}
        self.index = JobIndex()
        for job in view.jobs:
            self.index.note_job(None, job, self.attempts[job.name])
            for attempt in self.attempts[job.name]:
                self.index.note_attempt(job, attempt, self.attempts[job.name])
        self.changes = 0
        self._view, self._viewed_changes = view, 0
        self._stored_changes = 0
        self._changed_jobs: dict[str, JobRun] = {}
        self._changed_attempts: dict[tuple[str, int], Attempt] = {}
        self._changed_allocations: dict[int, Allocation] = {}
        self._durations: dict[str, float] = {}  # by job: measured, and not yet stored
        self.allocations = {each.number: each for each in store.allocations.of_run(run_id)}
        self.live_allocations = {number: each for number, each in self.allocations.items() if each.live}
        for attempts in view.attempts.values():
            for attempt in attempts:
                if attempt.live and attempt.allocation == UNSTORED_ALLOCATION:
                    self._store_allocation_of(attempt)
        if not self.run.state.ended:
            self._changed_jobs.update((job.name, job) for job in lost)
            self._replace_lost_allocations()

    def view(self) -> RunView:
        """The run as it stands. It is the very same object for as long as nothing changes."""
        if self._viewed_changes != self.changes:
            self._view = RunView(self.run, tuple(self.jobs.values()), dict(self.attempts))
            self._viewed_changes = self.changes
        return self._view

    def put_run(self, run: Run) -> None:
        self.run = run
        self.changes += 1

    def put_job(self, job: JobRun) -> None:
        if job != (before := self.jobs.get(job.name)):
            self.jobs[job.name] = self._changed_jobs[job.name] = job
            self.index.note_job(before, job, self.attempts.setdefault(job.name, ()))
            self.changes += 1

    def change_job(self, name: str, **fields: Any) -> None:
        job = self.jobs[name]
        if any(getattr(job, field) != value for field, value in fields.items()):
            self.put_job(replace(job, **fields))

    def put_attempt(self, attempt: Attempt) -> None:
        """Add or replace an attempt. Attempts are numbered from 1 within their job."""
        known, index = self.attempts[attempt.job], attempt.number - 1
        if known[index : index + 1] != (attempt,):
            self.attempts[attempt.job] = (*known[:index], attempt, *known[index + 1 :])
            self._changed_attempts[attempt.job, attempt.number] = attempt
            self.index.note_attempt(self.jobs[attempt.job], attempt, self.attempts[attempt.job])
            self.changes += 1

    def add_attempt(self, job: str, now: float, **fields: Any) -> None:
        self.put_attempt(Attempt(job, len(self.attempts[job]) + 1, now, **fields))

    def put_allocation(self, allocation: Allocation) -> None:
        """Add or replace an allocation. They are numbered from 1."""
        number = allocation.number
        if allocation != self.allocations.get(number):
            self.allocations[number] = self._changed_allocations[number] = allocation
            if allocation.live:
                self.live_allocations[number] = allocation
            else:
                self.live_allocations.pop(number, None)
            self.changes += 1

    def allocations_on(self, cluster: str) -> list[Allocation]:
        """A cluster's live allocations, oldest first."""
        return [each for _, each in sorted(self.live_allocations.items()) if each.cluster == cluster]

    def note_duration(self, job: str, seconds: float) -> None:
        """Keep how long a job's attempt took, for later runs. It is stored with the attempt's end."""
        self._durations[job] = seconds

    def flush(self) -> None:
        """Store all changes in one transaction."""
        if self.changes != self._stored_changes:
            store = self._store
            with store.transaction():
                store.runs.save(self.run, self._changed_jobs.values(), self._changed_attempts.values())
                store.allocations.save(self.run.id, self._changed_allocations.values())
                store.allocations.note_durations(self.run.history_name, self._durations)
                if self.run.state.ended:
                    count_savings(store.database, self.view(), self.allocations.values())
            self._changed_jobs, self._changed_attempts, self._changed_allocations = {}, {}, {}
            self._stored_changes, self._durations = self.changes, {}

    def _replace_lost_allocations(self) -> None:
        """Treat each damaged record as a submission without an answer: its token finds its jobs."""
        sent = [each for attempts in self.attempts.values() for each in attempts if each.folder]
        count = max([self._store.allocations.count(self.run.id), *(each.allocation or 0 for each in sent)])
        for number in (each for each in range(1, count + 1) if each not in self.allocations):
            attempt = next((each for each in sent if each.allocation == number), next(iter(sent), None))
            job = self.jobs[attempt.job] if attempt else next(iter(self.jobs.values()))
            folder = WorkDir(attempt.paths.root.parents[3] if attempt else Path()).allocation(
                self.run.key, number
            )
            created = self.run.created
            allocation = Allocation(
                number, job.cluster, created, str(folder.root), job.name, "", job.definition.resources
            )
            self.put_allocation(
                replace(allocation, sent_at=created, closing=True, ended=None if attempt else created)
            )

    def _store_allocation_of(self, attempt: Attempt) -> None:
        """Give an attempt of format 4 the record of its allocation, which has the attempt's own folder."""
        job, number = self.jobs[attempt.job], len(self.allocations) + 1
        allocation = Allocation(
            number,
            job.cluster,
            attempt.created,
            attempt.folder,
            job.name,
            attempt.key,
            job.definition.resources,
        )
        allocation = replace(
            allocation, sent_at=attempt.sent_at, job_ids=attempt.job_ids, lock=job.definition.lock
        )
        self.put_allocation(replace(allocation, in_doubt=attempt.phase is not Phase.SENT))
        self.put_attempt(
            replace(attempt, phase=Phase.SENT, allocation=number, group=attempt.key, borrows=False)
        )


def _without_gaps(view: RunView) -> tuple[RunView, list[JobRun]]:
    """The run with a stand-in for each running job that has lost the record of an attempt, and those."""
    numbers = {name: [each.number for each in attempts] for name, attempts in view.attempts.items()}
    running = (job for job in view.jobs if job.state is State.RUNNING)
    lost = {
        job.name: lost_job(job)
        for job in running
        if max(numbers[job.name], default=1) != len(numbers[job.name])
    }
    if not lost:
        return view, []
    jobs = tuple(lost.get(job.name, job) for job in view.jobs)
    return RunView(view.run, jobs, {**view.attempts, **dict.fromkeys(lost, ())}), list(lost.values())


class JobIndex:
    """Finds the jobs and attempts that need work, so that a tick need not look at all of a large run."""

    def __init__(self) -> None:
        self._positions: dict[str, int] = {}
        # By state and `for_base`.
        self._groups: dict[tuple[State, bool], dict[str, JobRun]] = defaultdict(dict)
        self._required_failure: list[JobRun] = []  # one at most
        self._dependents: dict[str, list[str]] = defaultdict(list)
        self._to_check: set[str] = set()  # pending jobs whose needs changed since they were looked at
        self._to_check_order: list[tuple[int, str]] = []
        self._under_way: set[str] = set()
        self._backlogs: dict[str, _Attempts] = defaultdict(dict)  # by cluster: the untouched attempts
        self._active: dict[str, _Attempts] = defaultdict(dict)  # by cluster: the other live ones
        self.with_verdicts: set[str] = set()  # the jobs that have an attempt with a verdict
        # By allocation: the ended attempts after which its worker waits for the engine, by key.
        self.to_answer: dict[int, dict[str, Attempt]] = defaultdict(dict)

    def note_job(self, before: JobRun | None, job: JobRun, attempts: Sequence[Attempt]) -> None:
        if before:
            del self._groups[before.state, before.for_base][job.name]
        else:
            self._positions[job.name] = len(self._positions)
            for need in job.definition.needs:
                self._dependents[need.job].append(job.name)
        self._groups[job.state, job.for_base][job.name] = job
        if job.is_required and job.state is State.FAILED:
            self._required_failure = [job]
        if not before:
            self._check_later(job.name)
        elif (before.state.ended, before.product) != (job.state.ended, job.product):
            for name in self._dependents[job.name]:
                self._check_later(name)
        self._note_under_way(job, attempts)

    def note_attempt(self, job: JobRun, attempt: Attempt, attempts: Sequence[Attempt]) -> None:
        key = (self._positions[job.name], attempt.number)
        backlog, active = self._backlogs[job.cluster], self._active[job.cluster]
        backlog.pop(key, None)
        active.pop(key, None)
        if attempt.live:
            (backlog if _is_untouched(attempt) and not job.for_base else active)[key] = attempt
        elif attempt.allocation and attempt.claim and not attempt.claim.withdrawn:
            is_plain_pass = attempt.state is State.PASSED and attempt.purpose is Purpose.FIRST
            if not is_plain_pass or job.for_base:
                self.to_answer[attempt.allocation][attempt.key] = attempt
        if attempt.verdict:
            self.with_verdicts.add(job.name)
        self._note_under_way(job, attempts)

    def await_base(self, job: JobRun) -> None:
        """Look at a pending job again as each build of its base ends."""
        for state in (State.PENDING, State.RUNNING):
            for build in self._groups[state, True].values():
                if build.base_commit == job.base_commit and job.name not in self._dependents[build.name]:
                    self._dependents[build.name].append(job.name)

    def one_of_each_state(self) -> list[JobRun]:
        """One job in each state, and a required one that failed. That tells whether the run goes on."""
        some = [next(iter(group.values())) for group in self._groups.values() if group]
        return some + self._required_failure

    def in_state(self, state: State) -> list[JobRun]:
        """The jobs in a state, in the run's order."""
        jobs = [*self._groups[state, False].values(), *self._groups[state, True].values()]
        return sorted(jobs, key=lambda job: self._positions[job.name])

    def under_way(self) -> list[str]:
        """The running jobs, less those that only wait for room under `max_jobs`."""
        return sorted(self._under_way, key=self._positions.__getitem__)

    def may_have_become_ready(self) -> Iterator[str]:
        """The pending jobs whose needs have changed, in the run's order, and those that join meanwhile."""
        while self._to_check_order:
            _, name = heapq.heappop(self._to_check_order)
            self._to_check.remove(name)
            yield name

    def busy_clusters(self) -> list[str]:
        return [name for name, active in self._active.items() if active or self._backlogs[name]]

    def has_backlog(self, cluster: str) -> bool:
        """Whether any attempt there is still untouched."""
        return bool(self._backlogs[cluster])

    def pending_dependents(self, job: str) -> Iterator[str]:
        """The jobs that wait for this one."""
        return filter(self._is_pending, self._dependents[job])

    def unended_count(self) -> int:
        return sum(len(group) for (state, _), group in self._groups.items() if not state.ended)

    def attempts_on(self, cluster: str, max_jobs: int, now: float) -> list[Attempt]:
        """A cluster's live attempts, but of the untouched ones only as many as could be submitted."""
        active = self._active[cluster]
        touched = (each for each in active.values() if each.folder or each.waiting_since is not None)
        ahead = sum(each.not_before <= now for each in touched)
        next_ones = islice(self._backlogs[cluster].items(), max(0, max_jobs - ahead))
        return [attempt for _, attempt in sorted([*active.items(), *next_ones])]

    def _is_pending(self, name: str) -> bool:
        return name in self._groups[State.PENDING, False] or name in self._groups[State.PENDING, True]

    def _check_later(self, name: str) -> None:
        if self._is_pending(name) and name not in self._to_check:
            self._to_check.add(name)
            heapq.heappush(self._to_check_order, (self._positions[name], name))

    def _note_under_way(self, job: JobRun, attempts: Sequence[Attempt]) -> None:
        if job.state is State.RUNNING and not (attempts and all(map(_is_untouched, attempts))):
            self._under_way.add(job.name)
        else:
            self._under_way.discard(job.name)


def _is_untouched(attempt: Attempt) -> bool:
    """Whether this is a first attempt that nobody has tried to submit or to stop."""
    is_first = attempt.purpose is Purpose.FIRST and attempt.phase is Phase.UNSENT
    return is_first and attempt.live and not attempt.stopping and attempt.waiting_since is None
