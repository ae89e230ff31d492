"""Starts the jobs whose needs are met, and carries out the job policy for those that have started."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.clusters import UNAVAILABLE
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.experiments.build_base import BaseBuilder
from sgate.engine.loop.experiments.investigator import Investigator
from sgate.engine.loop.finish_job import settle
from sgate.engine.loop.inputs import set_up
from sgate.engine.loop.products import can_be_handed_on, with_product
from sgate.engine.loop.reuse import reused, with_reuse_key
from sgate.engine.policy.job import Dismiss, Retry, next_moves
from sgate.engine.policy.run import Stop, blocker, is_ready
from sgate.engine.policy.verdict import known, run_timeout, unavailable
from sgate.host import shards
from sgate.model.errors import InputError
from sgate.model.run import Attempt, JobRun, Purpose, State
from sgate.model.verdict import Category


class JobReconciler:
    def __init__(self, context: RunContext) -> None:
        self._context, self._state = context, context.state
        self._baseline = BaseBuilder(context)
        self._investigator = Investigator(context, self._baseline)

    def advance(self) -> None:
        for job in [self._state.jobs[name] for name in self._state.agenda.under_way()]:
            try:
                self._move(job)
            except NoAnswer as error:
                self._context.note_silence(job.cluster, error)
            except OSError as error:
                if not any(attempt.live for attempt in self._state.attempts[job.name]):
                    verdict = unavailable(job.cluster, error)
                    self._state.change_job(
                        job.name,
                        state=_state_without_files(self._state.attempts[job.name]),
                        verdict=verdict,
                        product=None,
                    )

    def start_ready(self) -> None:
        """In the pipeline's order, so that one pass gets through a whole chain of reused or skipped jobs."""
        for name in self._state.agenda.may_have_become_ready():
            job = self._state.jobs[name]
            if job.state is not State.PENDING:
                continue
            if needed := blocker(job, self._state.jobs):
                self._state.put_job(_blocked(job, needed))
            elif is_ready(job, self._state.jobs):
                self._start(job)

    def stop(self, why: Stop) -> None:
        state = self._state
        for job in self._with_state(State.PENDING):
            needed = blocker(job, state.jobs)
            state.put_job(
                _blocked(job, needed) if needed else replace(job, state=State.CANCELLED, note=why.value)
            )
        for job in self._with_state(State.RUNNING):
            state.change_job(job.name, stopping=True, note=why.value)
            for attempt in state.attempts[job.name]:
                # One that has its result ends in a moment, and may as well count.
                may_finish = why is Stop.FAIL_FAST and attempt.result
                if attempt.live and not attempt.stopping and not may_finish:
                    state.put_attempt(self._stopped(attempt, why))

    def _stopped(self, attempt: Attempt, why: Stop) -> Attempt:
        limit_s = self._state.run.timeout_s
        if why is Stop.TIMEOUT and limit_s is not None and not attempt.experiment:
            return replace(attempt, stopping=True, verdict=run_timeout(limit_s, bool(attempt.started)))
        return replace(attempt, stopping=True)

    def _start(self, job: JobRun) -> None:
        context, snapshot = self._context, self._state.run.snapshot
        try:
            setup = (
                self._baseline.set_up(job)
                if job.for_base
                else set_up(job.definition, self._state.jobs, snapshot.tree, snapshot.commit)
            )
        except InputError as error:
            verdict = known(Category.CONFIG, "needs", str(error))
            self._state.put_job(replace(job, state=State.FAILED, verdict=verdict))
            return
        job = replace(job, state=State.RUNNING, setup=setup)
        with contextlib.suppress(
            InputError, *UNAVAILABLE
        ):  # then it runs, and submitting it reports the trouble
            job = with_reuse_key(context, job, setup)
            if (earlier := reused(context, job)) and can_be_handed_on(context, earlier):
                job = earlier
        self._state.put_job(job)
        if job.state is State.RUNNING:
            for shard in range(job.definition.work.tests.shards if job.definition.work.tests else 1):
                self._state.add_attempt(job.name, context.clock(), shard=shard + 1)

    def _move(self, job: JobRun) -> None:
        context, now = self._context, self._context.clock()
        attempts, cluster = self._state.attempts[job.name], context.cluster_of(job.name)
        self._investigator.supply_base(job)
        if not job.definition.work.tests:
            # Those that need it may start on the runner's word. Green still waits for the scheduler's.
            last = attempts[-1]
            passing = last.live and not last.experiment and last.result and not last.result.failure
            product = (job.product or with_product(context, job, [last]).product) if passing else None
            self._state.change_job(job.name, product=product)
        job, attempts = self._state.jobs[job.name], self._state.attempts[job.name]
        for move in next_moves(job, attempts, self._is_drained(job), cluster.settings.retry_pause_s):
            if isinstance(move, Retry):
                self._state.add_attempt(
                    job.name, now, purpose=Purpose.RETRY, shard=move.shard, not_before=now + move.pause_s
                )
            elif isinstance(move, Dismiss):
                self._state.put_attempt(replace(move.attempt, stopping=True))
            else:
                settle(context, self._investigator, job, move)

    def _is_drained(self, job: JobRun) -> bool:
        attempts = self._state.attempts[job.name]
        if not job.definition.work.tests or not any(each.job_id for each in attempts):
            return False
        if all(each.live and each.started for each in attempts):  # nothing hangs on the answer
            return False
        return self._context.cluster_of(job.name).call(shards.is_drained, self._context.job_folder(job.name))

    def _with_state(self, state: State) -> list[JobRun]:
        return [self._state.jobs[name] for name in self._state.agenda.in_state(state)]


def _state_without_files(attempts: Sequence[Attempt]) -> State:
    """Results that cannot be read earn no pass, and undo no failure."""
    own_fault = any(each.state is State.FAILED and not each.blames_cluster for each in attempts)
    return State.FAILED if own_fault else State.ERROR


def _blocked(job: JobRun, needed: JobRun) -> JobRun:
    state = State.CANCELLED if needed.state is State.CANCELLED else State.SKIPPED
    return replace(job, state=state, note=f"needs {needed.name}, which did not pass")
