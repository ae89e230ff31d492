"""Gathers what the policies on sharing need to know about a waiting attempt, and how long things take."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import NodeConstraints, own_limit_s
from sgate.engine.loop.context import RunContext
from sgate.engine.policy import submission
from sgate.engine.policy.booking import SHORT_S, Outlook, bisection_outlook
from sgate.engine.policy.ending import NO_STEP
from sgate.engine.policy.retry import blamed_nodes, doubted_nodes
from sgate.engine.policy.sharing import WAITS_WORTH, Candidate, Reach, commands_of, reach_of, starts_steps
from sgate.model.bisection import Bisection
from sgate.model.experiments import Arm
from sgate.model.job import Job, name_in_file
from sgate.model.run import Attempt, Setup, State
from sgate.protocol.blobs import Blobs
from sgate.store.allocations import queue_of

if TYPE_CHECKING:
    from sgate.engine.loop.scripts import Scripts

_EXPERIMENT_QUEUE_TIMEOUT_S = 1800  # it waits for one certain node, which others may hold for days
_PROBE_QUEUE_TIMEOUT_S = 2 * 3600  # giving its node up means to start the search anew
_DOUBTS_FRESH_S = 1
_MOST_LEVELS = 20


class Candidates:
    """Describes one run's attempts on one cluster as `Candidate`s."""

    def __init__(self, context: RunContext, cluster: Cluster) -> None:
        self._context, self._cluster = context, cluster
        self._scripts: dict[str, Scripts] = {}  # by source
        self._doubted: tuple[tuple[str, ...], int, float] = (
            (),
            -1,
            0,
        )  # with the count of ends, and the time
        self._ends = 0
        self._of_stages: dict[str, float] = {}  # the longest that one of its jobs has taken in this run
        self._usual_waits: dict[str, float | None] = {}
        self._steps_fail = False

    def setups(self, attempt: Attempt) -> list[Setup] | None:
        """The change's set-up and, if it is tried, the base's. None while that is being built."""
        job = self._context.state.jobs[attempt.job]
        setups = [job.setup, job.base_setup] if attempt.needs_base or job.is_compared else [job.setup]
        return [setup for setup in setups if setup] if all(setups) else None

    def of(self, attempt: Attempt) -> Candidate:
        """The attempt, whose set-ups must be there, with all that decides where it may run."""
        state, setups = self._context.state, self.setups(attempt)
        assert setups
        setup = setups[-1 if attempt.experiment and attempt.experiment.arm is Arm.BASE else 0]
        job, definition = state.jobs[attempt.job], setup.definition
        reach = max((self._reach(each) for each in setups), key=lambda each: each.value)
        return Candidate(
            attempt,
            definition,
            self._constraints(attempt),
            self._is_shareable(definition),
            reach,
            job.for_base,
            expected_s=None if attempt.experiment else self._expected_s(definition),
        )

    def queue_timeout_s(self, attempt: Attempt) -> float | None:
        state = self._context.state
        limit_s = state.jobs[attempt.job].definition.queue_timeout_s
        if not limit_s and attempt.experiment and attempt.experiment.probe:
            longest_s = max((each.wait_s or 0 for each in state.allocations.values()), default=0)
            return _PROBE_QUEUE_TIMEOUT_S + WAITS_WORTH * longest_s if attempt.experiment.nodes else None
        return limit_s or (_EXPERIMENT_QUEUE_TIMEOUT_S if attempt.experiment else None)

    def note_end(self, attempt: Attempt) -> None:
        """Learn from an attempt that has ended."""
        state, job = self._context.state, self._context.state.jobs[attempt.job].definition
        self._ends += 1
        # A site may forbid srun in batch scripts, or its nodes may lack it.
        if attempt.cut_short == NO_STEP and attempt.end and not attempt.end.interrupted:
            others = (each for attempts in state.attempts.values() for each in attempts if each.job_id)
            self._steps_fail = all(each.end and each.end.in_batch for each in others)
        if attempt.state is State.PASSED and attempt.started and attempt.ended and not attempt.experiment:
            name, took_s = name_in_file(job.name), attempt.ended - attempt.started
            self._of_stages[job.stage] = max(took_s, self._of_stages.get(job.stage, 0))
            if not state.run.of_outsider:
                state.note_duration(name, took_s)

    def duration_s(self, waiting: Sequence[Attempt], running: Sequence[Attempt]) -> float | None:
        """How long the attempts of one group take: as measured, and at least as long as some have by now."""
        jobs, now = self._context.state.jobs, self._context.clock()
        known = [
            seconds
            for each in waiting
            if (seconds := self._expected_s(jobs[each.job].definition)) is not None
        ]
        longest_s = max((now - each.started for each in running if each.started), default=0)
        return (
            max(sum(known) / len(known), longest_s) if known else (longest_s if longest_s > SHORT_S else None)
        )

    def wait_s(self, candidate: Candidate, elsewhere_s: float) -> float:
        """How long an allocation of the attempt's own would wait. `elsewhere_s` is the last resort."""
        context, name, resources = self._context, self._cluster.name, candidate.job.resources
        queue, now, allocations = queue_of(name, resources), context.clock(), context.state.allocations
        alike = (
            each for each in reversed(allocations.values()) if queue_of(each.cluster, each.resources) == queue
        )
        wait_s = next((each.wait_s for each in alike if each.wait_s is not None), None)
        if wait_s is None:
            if queue not in self._usual_waits:
                self._usual_waits[queue] = context.store.allocations.usual_wait_s(name, resources, now)
            wait_s = self._usual_waits[queue]
        booked = allocations.get(candidate.attempt.allocation or 0)
        so_far_s = now - booked.sent_at if booked and booked.is_open and not booked.start else 0
        return max(so_far_s, elsewhere_s if wait_s is None else wait_s)

    def outlook(self, candidate: Candidate, waiting: Sequence[Attempt]) -> Outlook:
        """The jobs that follow these attempts, and could use the same allocation."""
        state, resources = self._context.state, candidate.job.resources
        level, seen, widest, limit_s = {each.job for each in waiting}, set[str](), 0, 0.0
        for _ in range(_MOST_LEVELS):
            after = {name for job in level for name in state.index.pending_dependents(job)} - seen
            seen |= after
            jobs = [
                state.jobs[name].definition
                for name in after
                if state.jobs[name].cluster == self._cluster.name
            ]
            if not (jobs := [job for job in jobs if job.resources == resources and self._is_shareable(job)]):
                break
            beside = (job for job in jobs if reach_of(job, self._runtime) is Reach.OWN_STEP)
            widest = max(widest, sum(job.work.tests.shards if job.work.tests else 1 for job in beside))
            limit_s += max(own_limit_s(job) or 0 for job in jobs)
            level = {job.name for job in jobs}
        if not candidate.for_base and any(state.jobs[name].definition.work.benchmark for name in seen):
            limit_s += limit_s + (own_limit_s(candidate.job) or 0)  # all this is built again at the base
        return Outlook(widest, limit_s)

    def outlook_of_bisection(self, bisection: Bisection, candidate: Candidate) -> Outlook:
        """The probes and builds that may follow. A job that never passed counts with half of its `time`."""
        state = self._context.state
        jobs = [candidate.job, *(job.definition for job in state.jobs.values() if job.for_base)]
        by_name = {name_in_file(job.name): job for job in jobs}
        probe_s = sum(self._expected_s(job) or (own_limit_s(job) or 0) / 2 for job in by_name.values())
        return bisection_outlook(len(bisection.commits), probe_s, bisection.request.budget_s)

    @cached_property
    def _of_jobs(self) -> dict[str, float]:
        return self._context.store.allocations.durations(self._context.state.run.history_name)

    @property
    def _runtime(self) -> str | None:
        container = self._cluster.settings.container
        return container.runtime if container else None

    def _expected_s(self, job: Job) -> float | None:
        """How long the job took in this run or the last one, or else how long its stage's others took."""
        name = name_in_file(job.name)
        for each in self._context.state.attempts.get(name, ()) if name != job.name else ():
            if each.result and each.result.steps and not each.result.failure and not each.experiment:
                return each.result.steps[-1].ended - each.result.steps[0].started
        return self._of_jobs.get(name, self._of_stages.get(job.stage))

    def _is_shareable(self, job: Job) -> bool:
        is_debugged = self._context.state.run.debug_job == job.name
        is_allowed = job.share and not (job.lock or is_debugged or self._steps_fail)
        return is_allowed and self._cluster.scheduler.can_share(job)

    def _reach(self, setup: Setup) -> Reach:
        job = setup.definition
        if (reach := reach_of(job, self._runtime)) is Reach.ALLOCATION or not self._may_have_company(job):
            return reach
        if setup.source not in self._scripts:
            from sgate.engine.loop.scripts import Scripts  # a run of one job never needs it

            self._scripts[setup.source] = Scripts(Blobs(self._context.store.home.work.blobs), setup.source)
        return (
            Reach.ALLOCATION if starts_steps(job, self._scripts[setup.source].of(commands_of(job))) else reach
        )

    def _may_have_company(self, job: Job) -> bool:
        has_others = len(self._context.state.jobs) > 1 or bool(job.work.tests)
        return has_others and self._cluster.scheduler.has_steps

    def _constraints(self, attempt: Attempt) -> NodeConstraints:
        state, now = self._context.state, self._context.clock()
        if self._doubted[1] != self._ends or now > self._doubted[2] + _DOUBTS_FRESH_S:
            # A broken node is always idle, so it would draw the other jobs of the run as well.
            doubted = self._context.store.nodes.quarantined(self._cluster.name, now)
            for name in state.index.with_verdicts:
                if state.jobs[name].cluster == self._cluster.name:
                    doubted.update(doubted_nodes(state.attempts[name]))
            self._doubted = (tuple(sorted(doubted)), self._ends, now)
        return submission.node_constraints(
            attempt, blamed_nodes(state.attempts[attempt.job]), self._doubted[0]
        )
