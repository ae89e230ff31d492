"""Carries out the state machine of `policy.attempt` on one cluster."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import AllocationStatus
from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.clusters import UNAVAILABLE
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.evidence import gather_and_decide
from sgate.engine.loop.observer import Observer
from sgate.engine.loop.submit import Submitter
from sgate.engine.policy.attempt import Act, Observation, follow, unwanted_jobs
from sgate.engine.slots import jobs_in_queue
from sgate.host import shards, workdir
from sgate.model.run import Attempt, Phase, State
from sgate.protocol.files import remove_tree
from sgate.protocol.result import Cause

_SUBMITTING_S_PER_TICK = 1  # then submitting pauses, so that the rest of the run gets its turn
_CANCEL_AGAIN_S = 10
_CONFIRM_AFTER_GAPS = 5  # how many of the scheduler's query gaps the confirmation of a pass may be put off
_EXPERIMENT_QUEUE_TIMEOUT_S = 1800  # it waits for one certain node, which others may hold for days


class AttemptReconciler:
    """Submits, follows, cancels and concludes one run's attempts on one cluster."""

    def __init__(self, context: RunContext, cluster: Cluster) -> None:
        self._context, self._cluster = context, cluster
        self._observer = Observer(context, cluster)
        self._submitter = Submitter(context, cluster)
        self._cancelled_at: dict[str, float] = {}  # by job id
        self._passed_at: dict[str, float] = {}  # by folder: when the runner's pass was first seen
        self._is_full = False  # whether `max_jobs` are submitted
        self._withdrawn: set[str] = set()  # folders

    def watch(self, attempts: Sequence[Attempt]) -> None:
        """Follow the attempts that the scheduler has, or may have."""
        sent = [attempt for attempt in attempts if attempt.phase is not Phase.UNSENT]
        if not sent:
            return
        try:
            observations, scheduler_error = self._observer.observe(sent)
            self._cancel(self._observer.take_strays())
            pairs = zip(sent, observations, strict=True)
            self._cancel([job for attempt, seen in pairs for job in self._follow(attempt, seen)])
        except UNAVAILABLE as error:
            self._context.note_silence(self._cluster.name, error)
            return
        if scheduler_error:
            self._context.note_silence(self._cluster.name, scheduler_error)
        self._context.note_answer(self._cluster.name, observations[0].queue_at)

    def submit(self, attempts: Sequence[Attempt]) -> None:
        """Submit as many unsent attempts as `max_jobs` allows, and end those that were stopped."""
        context, now, max_jobs = self._context, self._context.clock(), self._cluster.settings.max_jobs
        slots, run_id = context.clusters.slots(self._cluster.name), context.state.run.id
        unsent, held = [each for each in attempts if each.phase is Phase.UNSENT], jobs_in_queue(attempts)
        wanted = sum(not each.stopping and each.not_before <= now for each in unsent)
        allowed = held + slots.grant(run_id, held, wanted, max_jobs, now)
        for attempt in unsent:
            may_submit = held < allowed and context.clock() < now + _SUBMITTING_S_PER_TICK
            if not (may_submit or attempt.stopping or attempt.waiting_since):
                continue
            attempt, act = follow(attempt, Observation(), self._queue_timeout_s(attempt), context.clock())
            if act is Act.SUBMIT and may_submit:
                attempt = self._submitter.submit(attempt)
                if attempt.phase is not Phase.UNSENT:
                    held += jobs_in_queue([attempt])
                    self._observer.note_event()
            elif act is Act.CONCLUDE:
                attempt = self._abandon(attempt)
            context.state.put_attempt(attempt)
        slots.report(run_id, held)
        self._is_full = slots.taken() >= max_jobs

    def _follow(self, before: Attempt, seen: Observation) -> list[AllocationStatus]:
        """Take one step for a submitted attempt. Returns its scheduler jobs that must be cancelled."""
        attempt, act = follow(before, seen, self._queue_timeout_s(before), self._context.clock())
        self._context.state.put_attempt(attempt)
        self._observer.note_act(attempt, Act.WAIT if self._can_be_confirmed_later(attempt) else act)
        if attempt.stopping and attempt.folder not in self._withdrawn:
            self._context.state.flush()  # else a resumed run would take this cancel for someone else's
            self._cluster.call(workdir.withdraw_attempt, attempt.paths)
            self._withdrawn.add(attempt.folder)
        if act is Act.CONCLUDE:
            self._context.state.put_attempt(self._conclude(attempt, seen))
        return unwanted_jobs(attempt, seen) if act is Act.CANCEL else []

    def _can_be_confirmed_later(self, attempt: Attempt) -> bool:
        """Whether the scheduler's word on a pass can wait, and share a later query.

        It can when other jobs need this one, since they start on the runner's word alone.
        """
        job, now = self._context.state.jobs[attempt.job], self._context.clock()
        if not job.product or job.name not in self._context.state.needed or attempt.stopping or self._is_full:
            return False
        passed_at = self._passed_at.setdefault(attempt.folder, now)
        return now < passed_at + self._cluster.scheduler.query_gap_s * _CONFIRM_AFTER_GAPS

    def _conclude(self, attempt: Attempt, seen: Observation) -> Attempt:
        """End an attempt that the scheduler is done with, and clean up after it."""
        folder, attempt = attempt.paths, self._decide(attempt, seen)
        self._cluster.call(workdir.withdraw_attempt, folder)
        if self._gives_tests_back(attempt):
            merely_lost = not attempt.failure or attempt.failure.cause is Cause.TERMINATED
            with contextlib.suppress(OSError):  # its tests then stay without a result, which fails the job
                self._cluster.call(shards.release, folder.job, attempt.number, failures_too=not merely_lost)
        return attempt

    def _abandon(self, attempt: Attempt) -> Attempt:
        """End an attempt that the scheduler never took."""
        if attempt.folder:
            try:
                self._cluster.call(workdir.withdraw_attempt, attempt.paths)
            except NoAnswer as error:
                self._context.note_silence(self._cluster.name, error)
                return attempt
        return self._decide(attempt, Observation())

    def _decide(self, attempt: Attempt, seen: Observation) -> Attempt:
        """The attempt with its final state and verdict. Its workspace is removed if the policy says so."""
        decision = gather_and_decide(self._context, attempt, seen)
        if decision.free_workspace:
            with contextlib.suppress(OSError):
                self._cluster.call(remove_tree, attempt.paths.workspace)
        return decision.attempt

    def _gives_tests_back(self, attempt: Attempt) -> bool:
        """Whether this is an interrupted shard, whose tests go back into the job's queue."""
        is_shard = self._context.state.jobs[attempt.job].definition.work.tests and not attempt.experiment
        was_interrupted = attempt.state is State.CANCELLED or attempt.blames_cluster
        return bool(is_shard and attempt.job_id and was_interrupted)

    def _cancel(self, jobs: list[AllocationStatus]) -> None:
        now = self._context.clock()
        if due := [job for job in jobs if now >= self._cancelled_at.get(job.id, 0) + _CANCEL_AGAIN_S]:
            self._context.state.flush()
            self._cluster.scheduler.cancel(due)
            self._cancelled_at.update((job.id, now) for job in due)

    def _queue_timeout_s(self, attempt: Attempt) -> float | None:
        limit_s = self._context.state.jobs[attempt.job].definition.queue_timeout_s
        return limit_s or (_EXPERIMENT_QUEUE_TIMEOUT_S if attempt.experiment else None)
