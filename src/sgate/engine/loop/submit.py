"""Submits an allocation to the scheduler, for attempts that wait."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sgate.cluster.cluster import Cluster
from sgate.cluster.scheduler import SUBMIT_LIMIT, Enlarged, Launch, Submission, SubmissionRefused
from sgate.engine.clusters import UNAVAILABLE
from sgate.engine.loop.candidates import Candidates
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.offers import Offerer
from sgate.engine.loop.setbacks import Setbacks
from sgate.engine.policy.attempt import booked_on
from sgate.engine.policy.sharing import LONG_WAIT_S, Candidate
from sgate.host import folders
from sgate.model.allocation import Allocation
from sgate.model.run import Attempt
from sgate.model.verdict import Category


class Submitter:
    """Submits one run's allocations to one cluster, and backs off while that is full or does not answer."""

    def __init__(
        self, context: RunContext, cluster: Cluster, candidates: Candidates, offerer: Offerer
    ) -> None:
        self._context, self._cluster, self._candidates, self._offerer = context, cluster, candidates, offerer
        self._setbacks = Setbacks(context, cluster)

    def submit(
        self, attempts: Sequence[Attempt], width: int, limit_s: float, private: bool, spare: bool = False
    ) -> Allocation | None:
        """Ask for one allocation for up to `width` of these alike attempts, and book them on it.

        Returns it if the scheduler has taken it. Else all the attempts are put off or stopped. A `spare`
        one gets no booking, and its setbacks are not theirs.
        """
        hit = () if spare else attempts
        if self._setbacks.puts_off(hit):
            return None
        try:
            candidate = self._candidates.of(attempts[0])
            plain = self._cluster.scheduler.place(candidate.job, candidate.constraints)
            enlarged = self._enlarged(candidate, plain, width, limit_s)
            allocation, launch = self._new(candidate, enlarged, enlarged.submissions != plain, private, spare)
        except SubmissionRefused as refusal:
            self._setbacks.refused(hit, refusal)
            return None
        except UNAVAILABLE as error:
            self._setbacks.unanswered(hit, error)
            return None
        state, seated = self._context.state, attempts[: allocation.width]
        # Stored first, so that whoever drives the run next finds its jobs.
        state.put_allocation(allocation)
        for attempt in () if spare else seated:
            state.put_attempt(booked_on(attempt, allocation, allocation.sent_at))
        state.flush()
        try:
            self._cluster.call(
                folders.prepare_allocation, allocation.paths, self._offerer.first(allocation, seated)
            )
        except UNAVAILABLE as error:
            state.put_allocation(replace(allocation, closing=True, ended=self._context.clock()))
            self._setbacks.unanswered(hit, error)
            return None
        return self._send(allocation, enlarged.submissions, launch, hit)

    def _enlarged(
        self, candidate: Candidate, plain: tuple[Submission, ...], width: int, limit_s: float
    ) -> Enlarged:
        """The submissions with more room and time, unless the cluster has refused such a one before."""
        if width == 1 and limit_s <= (candidate.attempt.limit_s or 0):
            return Enlarged(plain)
        earlier = (
            each for each in self._context.state.allocations.values() if each.cluster == self._cluster.name
        )
        if any(each.enlarged and each.refused for each in earlier):
            return Enlarged(plain)
        # In a long queue, idle CPUs are kept for others.
        at_once = self._candidates.wait_s(candidate, 0) < LONG_WAIT_S
        return self._cluster.scheduler.enlarge(candidate.job, plain, width, limit_s, at_once)

    def _new(
        self, candidate: Candidate, asked: Enlarged, is_enlarged: bool, private: bool, spare: bool
    ) -> tuple[Allocation, Launch]:
        cluster, state, attempt = self._cluster, self._context.state, candidate.attempt
        number, now = len(state.allocations) + 1, self._context.clock()
        folder = cluster.workdir.allocation(state.run.key, number)
        command = cluster.runner_command(cluster.runner, "allocation", str(folder.root))
        allocation = Allocation(
            number,
            cluster.name,
            now,
            str(folder.root),
            attempt.job,
            attempt.group,
            candidate.job.resources,
            private,
            asked.width,
            asked.size,
            gpus=min(each.resources.gpus for each in asked.submissions),
            limit_s=min((each.limit_s for each in asked.submissions if each.limit_s), default=None),
            enlarged=is_enlarged,
            spare=spare,
            lock=candidate.job.lock,
            sent_at=now,
        )
        return allocation, Launch(f"sgate-{state.run.id}-{attempt.job}", folder, command)

    def _send(
        self,
        allocation: Allocation,
        submissions: tuple[Submission, ...],
        launch: Launch,
        hit: Sequence[Attempt],
    ) -> Allocation | None:
        """Hand the competing submissions to the scheduler. It is enough that one is accepted."""
        state, clock, ids, refusals = self._context.state, self._context.clock, [], []
        seated = hit[: allocation.width]
        for submission in submissions:
            try:
                ids.append(self._cluster.scheduler.submit(submission, launch))
            except SubmissionRefused as refusal:
                refusals.append(refusal)
            except UNAVAILABLE as error:
                state.put_allocation(allocation := replace(allocation, sent_at=clock()))
                booked = [booked_on(each, allocation, clock()) for each in seated]
                self._setbacks.unanswered([*booked, *hit[len(seated) :]], error)
                return None
        if not ids:
            mildest = min(refusals, key=lambda each: each.category is Category.CONFIG)
            is_refused = mildest.kind != SUBMIT_LIMIT
            state.put_allocation(replace(allocation, closing=True, ended=clock(), refused=is_refused))
            if not (allocation.enlarged and is_refused):  # else a plain one is tried next
                self._setbacks.refused(hit, mildest)
            return None
        self._setbacks.note_success()
        state.put_allocation(
            allocation := replace(allocation, in_doubt=False, job_ids=tuple(ids), sent_at=clock())
        )
        for attempt in seated:
            state.put_attempt(
                booked_on(replace(attempt, unanswered_since=None), allocation, allocation.created)
            )
        for attempt in (each for each in hit[len(seated) :] if each.unanswered_since):
            state.put_attempt(replace(attempt, unanswered_since=None))
        return allocation
