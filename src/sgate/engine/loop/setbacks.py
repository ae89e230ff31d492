"""Puts attempts off, or gives them up, when the cluster refuses them or does not answer."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import SUBMIT_LIMIT, SubmissionRefused
from sgate.cluster.transport.interface import Misconfigured
from sgate.engine.clusters import UNAVAILABLE
from sgate.engine.loop.context import RunContext
from sgate.engine.policy import submission as policy
from sgate.engine.policy.verdict import known
from sgate.engine.unavailable import unavailable
from sgate.model.run import Attempt
from sgate.model.verdict import Category, Verdict
from sgate.protocol.backoff import back_off_s


class Setbacks:
    """Records a setback in the attempts that it hit, and backs off while the cluster is full or silent."""

    def __init__(self, context: RunContext, cluster: Cluster) -> None:
        self._context, self._cluster = context, cluster
        self._back_offs = 0  # in a row
        self._not_before = 0.0
        self._reason = ""  # why nothing is tried before then

    def note_success(self) -> None:
        self._back_offs = 0

    def puts_off(self, attempts: Sequence[Attempt]) -> bool:
        """Whether it is too early to try again. If so, the attempts get the reason."""
        if is_early := self._context.clock() < self._not_before:
            self._wait(attempts)
        return is_early

    def refused(self, attempts: Sequence[Attempt], refusal: SubmissionRefused) -> None:
        attempts = [replace(each, unanswered_since=None) for each in attempts]  # a refusal is an answer
        if refusal.kind == SUBMIT_LIMIT:
            self._at_submit_limit(attempts, refusal)
            return
        state, now = self._context.state, self._context.clock()
        for attempt in attempts:
            may_wait = bool(state.jobs[attempt.job].definition.queue_timeout_s)
            state.put_attempt(policy.after_refusal(self._waiting(attempt), refusal, may_wait, now))

    def unanswered(self, attempts: Sequence[Attempt], error: Exception) -> None:
        """Put the attempts off after a call to the cluster failed, or give them up."""
        now, state, name = self._context.clock(), self._context.state, self._cluster.name
        jobs = (job.name for job in state.jobs.values() if job.cluster == name)
        has_answered = self._cluster.has_answered or any(
            each.sent_at for job in jobs for each in state.attempts[job]
        )
        is_lasting, patient = isinstance(error, OSError | Misconfigured), []
        for attempt in (replace(each, unanswered_since=each.unanswered_since or now) for each in attempts):
            if policy.sits_out_outage(attempt, has_answered, is_lasting, now):
                patient.append(attempt)
            else:
                self.stop([attempt], unavailable(name, error))
        if patient or not attempts:
            self._context.note_silence(name, error)
            self._back_off(patient, f"{name} does not answer")

    def stop(self, attempts: Sequence[Attempt], verdict: Verdict) -> None:
        for attempt in attempts:
            self._context.state.put_attempt(replace(attempt, stopping=True, verdict=verdict))

    def _at_submit_limit(self, attempts: Sequence[Attempt], refusal: SubmissionRefused) -> None:
        """Wait for room under the scheduler's limit on submitted jobs, unless there will never be any.

        A limit that is reached with no job in the queue is a limit of zero: the account may not submit.
        """
        now = self._context.clock()
        if now > min((each.waiting_since or now for each in attempts), default=now) + policy.OUTAGE_TIMEOUT_S:
            with contextlib.suppress(*UNAVAILABLE):
                if all(job.ended for job in self._cluster.scheduler.queue([])):
                    fix = "You have no jobs in the queue, so check the `account`, `qos` and `partition`."
                    self.stop(attempts, known(Category.CONFIG, SUBMIT_LIMIT, str(refusal), fix))
                    return
        self._back_off(attempts, str(refusal))

    def _back_off(self, attempts: Sequence[Attempt], reason: str) -> None:
        pause_s = back_off_s(self._back_offs, 1, policy.LONGEST_BACK_OFF_S, factor=1.5)
        self._back_offs += 1
        self._not_before, self._reason = self._context.clock() + pause_s, reason
        self._wait(attempts)

    def _wait(self, attempts: Sequence[Attempt]) -> None:
        for attempt in attempts:
            self._context.state.put_attempt(replace(self._waiting(attempt), reason=self._reason))

    def _waiting(self, attempt: Attempt) -> Attempt:
        return replace(attempt, waiting_since=attempt.waiting_since or self._context.clock())
