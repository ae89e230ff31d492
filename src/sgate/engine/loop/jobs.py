"""Starts the jobs whose needs are met, and carries out `policy.job` for those that have started."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import TYPE_CHECKING

from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.clusters import UNAVAILABLE
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.experiments.investigator import Investigator
from sgate.engine.loop.finish_job import finish_job
from sgate.engine.loop.products import can_be_handed_on, with_product
from sgate.engine.loop.reuse import reused, with_reuse_key
from sgate.engine.loop.sources import Sources
from sgate.engine.policy.job import Dismiss, next_moves, state_without_results
from sgate.engine.policy.retry import Retry
from sgate.engine.policy.run import Stop, if_blocked, is_ready
from sgate.engine.policy.verdict import known, run_timeout
from sgate.engine.unavailable import unavailable
from sgate.host import shards
from sgate.model.errors import InputError, SgateError
from sgate.model.run import Attempt, JobRun, Purpose, State
from sgate.model.verdict import Category

if TYPE_CHECKING:
    from sgate.engine.loop.bisection.bisector import Bisector


class JobReconciler:
    """Moves a run's jobs on: it starts or reuses them, adds their attempts, and ends them."""

    def __init__(self, context: RunContext) -> None:
        self._context, self._state = context, context.state
        self._sources = Sources(context)
        self._investigator = Investigator(context, self._sources)
        self._bisector: Bisector | None = None
        if self._state.run.bisection:
            from sgate.engine.loop.bisection import bisector  # other runs never need it

            self._bisector = bisector.Bisector(context, self._sources)

    def advance(self) -> None:
        """Retry, dismiss shards of, experiment on, or end each running job, as its attempts call for."""
        for job in [self._state.jobs[name] for name in self._state.index.under_way()]:
            try:
                self._move(job)
            except NoAnswer as error:
                self._context.note_silence(job.cluster, error)
            except OSError as error:
                attempts = self._state.attempts[job.name]
                if not any(attempt.live for attempt in attempts):
                    state, verdict = state_without_results(attempts), unavailable(job.cluster, error)
                    self._state.change_job(job.name, state=state, verdict=verdict, product=None)
        if self._bisector:
            self._bisector.advance()

    def start_ready(self) -> None:
        """Start the pending jobs whose needs are met, and skip those whose needs failed.

        It goes in the pipeline's order, so that one call gets through a whole chain of reused or skipped
        jobs.
        """
        for name in self._state.index.may_have_become_ready():
            job = self._state.jobs[name]
            if job.state is not State.PENDING:
                continue
            if blocked := if_blocked(job, self._state.jobs):
                self._state.put_job(blocked)
            elif is_ready(job, self._state.jobs):
                self._start(job)

    def stop(self, why: Stop) -> None:
        """Cancel the pending jobs, and mark the running ones and their attempts as stopping."""
        state = self._state
        if self._bisector:
            self._bisector.stop(why)
        for job in state.index.in_state(State.PENDING):
            state.put_job(if_blocked(job, state.jobs) or replace(job, state=State.CANCELLED, note=why.value))
        for job in state.index.in_state(State.RUNNING):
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
        """Set a job up at its revision. Then reuse an earlier pass, or add its first attempts."""
        context = self._context
        if job.definition.work.benchmark and not job.probe:
            from sgate.engine.loop.benchmarks import with_base  # other jobs never need it

            job = with_base(context, self._sources, replace(job, note=""))
            if not (job.base_setup or job.no_base):
                self._state.put_job(job if job.state.ended else replace(job, note="the base is being built"))
                self._state.index.await_base(job)
                return
        revision = self._state.run.revision_of(job)
        try:
            setup = self._sources.of(revision).set_up(job.definition)
        except (SgateError, OSError) as error:  # another commit's files come from the checkout
            verdict = known(Category.CONFIG, "needs", str(error))
            self._state.put_job(replace(job, state=State.FAILED, verdict=verdict))
            return
        job = replace(job, state=State.RUNNING, setup=setup)
        if self._bisector and job.probe:
            self._bisector.start(job)
            return
        with contextlib.suppress(InputError, *UNAVAILABLE):  # then it runs, and submitting reports the error
            job = with_reuse_key(context, job, revision, setup)
            if (earlier := reused(context, job)) and can_be_handed_on(context, earlier):
                job = earlier
        if job.benchmark:
            from sgate.engine.loop.benchmark_history import with_history

            job = with_history(context, job)
        self._state.put_job(job)
        if job.state is State.RUNNING:
            for shard in range(job.definition.work.tests.shards if job.definition.work.tests else 1):
                self._state.add_attempt(job.name, context.clock(), shard=shard + 1)

    def _move(self, job: JobRun) -> None:
        if self._bisector and job.probe:
            self._bisector.move(job)
            return
        context, now = self._context, self._context.clock()
        attempts, cluster = self._state.attempts[job.name], context.cluster_of(job.name)
        self._investigator.set_up_base(job)
        if not job.definition.work.tests:
            # Jobs that need it may start on the runner's word. Its own pass still waits for the scheduler's.
            last = attempts[-1]
            passing = last.live and not last.experiment and last.result and not last.result.failure
            product = (job.product or with_product(context, job, [last]).product) if passing else None
            self._state.change_job(job.name, product=product)
        job, attempts = self._state.jobs[job.name], self._state.attempts[job.name]
        for move in next_moves(job, attempts, self._is_drained(job), cluster.settings.retry_pause_s):
            if isinstance(move, Retry):
                self._state.add_attempt(
                    job.name,
                    now,
                    purpose=Purpose.RETRY,
                    shard=move.shard,
                    not_before=now + move.pause_s,
                    borrows=move.borrows,
                    without_cache=move.without_cache,
                )
            elif isinstance(move, Dismiss):
                self._state.put_attempt(replace(move.attempt, stopping=True))
            else:
                finish_job(context, self._investigator, job, move)
                return
        self._investigator.carry_on(job)

    def _is_drained(self, job: JobRun) -> bool:
        """Whether the job's test queue is empty."""
        attempts = self._state.attempts[job.name]
        if not job.definition.work.tests or not any(each.job_id for each in attempts):
            return False
        if all(each.live and each.started for each in attempts):  # the answer would change nothing
            return False
        return self._context.cluster_of(job.name).call(shards.is_drained, self._context.job_folder(job.name))
