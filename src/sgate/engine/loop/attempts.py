"""Carries out the attempt policy on one cluster."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import AllocationStatus
from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.clusters import UNAVAILABLE
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.evidence import judge
from sgate.engine.loop.observer import Observer
from sgate.engine.loop.submit import Submitter
from sgate.engine.policy.attempt import Act, Observation, follow, unwanted_jobs
from sgate.engine.slots import jobs_in_queue
from sgate.host import log_stream, shards, workdir
from sgate.model.run import Attempt, Phase, State
from sgate.protocol.layout import AttemptDir
from sgate.protocol.result import Cause

_BUSIEST_S = 1  # submitting pauses after this long, so that the rest of the run gets its turn
_CANCEL_AGAIN_S = 10
_CONFIRM_AFTER_GAPS = 5
_ORDINARY_STATES = ("PENDING", "RUNNING", "COMPLETING", "COMPLETED", "FAILED")
_EXPERIMENT_QUEUE_TIMEOUT_S = 1800  # it waits for one certain node, which others may hold for days


class AttemptReconciler:
    def __init__(self, context: RunContext, cluster: Cluster) -> None:
        self._context, self._cluster = context, cluster
        self._observer = Observer(context, cluster)
        self._submitter = Submitter(context, cluster)
        self._cancelled_at: dict[str, float] = {}
        self._passed_at: dict[str, float] = {}
        self._is_full = False  # whether `max_jobs` are submitted
        self._withdrawn: set[str] = set()

    def watch(self, attempts: Sequence[Attempt]) -> None:
        """Follow the attempts that the scheduler has, or may have."""
        sent = [attempt for attempt in attempts if attempt.phase is not Phase.UNSENT]
        if not sent:
            return
        try:
            sightings, trouble = self._observer.look(sent)
            self._cancel(self._observer.take_strays())
            doomed = [
                job
                for attempt, seen in zip(sent, sightings, strict=True)
                for job in self._follow(attempt, seen)
            ]
            self._cancel(doomed)
        except UNAVAILABLE as error:
            self._context.note_silence(self._cluster.name, error)
            return
        if trouble:
            self._context.note_silence(self._cluster.name, trouble)
        self._context.note_answer(self._cluster.name, sightings[0].queue_at)

    def submit(self, attempts: Sequence[Attempt]) -> None:
        context, now, most = self._context, self._context.clock(), self._cluster.settings.max_jobs
        slots, run_id = context.clusters.slots(self._cluster.name), context.state.run.id
        unsent, held = [each for each in attempts if each.phase is Phase.UNSENT], jobs_in_queue(attempts)
        wanted = sum(not each.stopping and each.not_before <= now for each in unsent)
        allowed = held + slots.grant(run_id, held, wanted, most, now)
        for attempt in unsent:
            may_submit = held < allowed and context.clock() < now + _BUSIEST_S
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
        self._is_full = slots.taken() >= most

    def _follow(self, before: Attempt, seen: Observation) -> list[AllocationStatus]:
        attempt, act = follow(before, seen, self._queue_timeout_s(before), self._context.clock())
        self._context.state.put_attempt(attempt)
        self._observer.note_act(attempt, Act.WAIT if self._can_be_confirmed_later(attempt) else act)
        if attempt.stopping and attempt.folder not in self._withdrawn:
            self._context.state.flush()  # or a successor would take this cancel for a stranger's
            self._cluster.call(workdir.withdraw_attempt, AttemptDir(Path(attempt.folder)))
            self._withdrawn.add(attempt.folder)
        if act is Act.CONCLUDE:
            self._context.state.put_attempt(self._conclude(attempt, seen))
        return unwanted_jobs(attempt, seen) if act is Act.CANCEL else []

    def _can_be_confirmed_later(self, attempt: Attempt) -> bool:
        """Dependents start without the scheduler's word on a pass, so that can share a later query."""
        job, now = self._context.state.jobs[attempt.job], self._context.clock()
        if not job.product or job.name not in self._context.state.needed or attempt.stopping or self._is_full:
            return False
        return (
            now
            < self._passed_at.setdefault(attempt.folder, now)
            + self._cluster.scheduler.query_gap_s * _CONFIRM_AFTER_GAPS
        )

    def _conclude(self, attempt: Attempt, seen: Observation) -> Attempt:
        own = next((job for job in seen.queue if job.number == attempt.job_id), None)
        folder = AttemptDir(Path(attempt.folder))
        if self._lacks_accounts(attempt, seen) and self._cluster.call(
            log_stream.tells_of_memory_kill, folder, attempt.job_id or ""
        ):
            attempt = replace(attempt, scheduler_state="OUT_OF_MEMORY")
        attempt = judge(self._context, attempt, seen.record or own)
        self._cluster.call(workdir.withdraw_attempt, folder)
        if self._gives_tests_back(attempt):
            merely_lost = not attempt.failure or attempt.failure.cause is Cause.TERMINATED
            with contextlib.suppress(OSError):  # its tests then stay without a result, which fails the job
                self._cluster.call(shards.release, folder.job, attempt.number, failures_too=not merely_lost)
        return attempt

    def _lacks_accounts(self, attempt: Attempt, seen: Observation) -> bool:
        """The queue does not show that one of a job's steps was killed for memory."""
        finished = attempt.result is not None and attempt.scheduler_state in (None, *_ORDINARY_STATES)
        accounted = seen.record is not None and seen.record.ended
        return finished and not accounted and self._cluster.settings.scheduler == "slurm"

    def _abandon(self, attempt: Attempt) -> Attempt:
        """End an attempt that the scheduler never took."""
        if attempt.folder:
            try:
                self._cluster.call(workdir.withdraw_attempt, AttemptDir(Path(attempt.folder)))
            except NoAnswer as error:
                self._context.note_silence(self._cluster.name, error)
                return attempt
        return judge(self._context, attempt, None)

    def _gives_tests_back(self, attempt: Attempt) -> bool:
        is_shard = self._context.state.jobs[attempt.job].definition.work.tests and not attempt.experiment
        return bool(
            is_shard and attempt.job_id and (attempt.state is State.CANCELLED or attempt.blames_cluster)
        )

    def _cancel(self, jobs: list[AllocationStatus]) -> None:
        now = self._context.clock()
        if due := [job for job in jobs if now >= self._cancelled_at.get(job.id, 0) + _CANCEL_AGAIN_S]:
            self._context.state.flush()
            self._cluster.scheduler.cancel(due)
            self._cancelled_at.update((job.id, now) for job in due)

    def _queue_timeout_s(self, attempt: Attempt) -> float | None:
        limit_s = self._context.state.jobs[attempt.job].definition.queue_timeout_s
        return limit_s or (_EXPERIMENT_QUEUE_TIMEOUT_S if attempt.experiment else None)
