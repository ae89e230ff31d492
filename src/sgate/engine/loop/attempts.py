"""Carries out the state machine of `policy.attempt` on one cluster."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from sgate.cluster.cluster import Cluster
from sgate.engine.loop.candidates import Candidates
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.evidence import gather_and_decide
from sgate.engine.loop.observer import Observer
from sgate.engine.policy.allocation import Act
from sgate.engine.policy.attempt import Sighting, follow
from sgate.engine.policy.ending import MEMORY_IN_DOUBT
from sgate.engine.policy.retry import may_have_run
from sgate.host import folders, shards
from sgate.model.run import Attempt, Phase, State
from sgate.protocol import full_disk
from sgate.protocol.allocation import WITHDRAWN, AttemptFiles
from sgate.protocol.result import Cause

_CONFIRM_AFTER_GAPS = 8  # how many of the scheduler's query gaps the confirmation of a pass may be put off


class AttemptFollower:
    """Follows, withdraws and concludes one run's attempts on one cluster."""

    def __init__(
        self, context: RunContext, cluster: Cluster, observer: Observer, candidates: Candidates
    ) -> None:
        self._context, self._cluster, self._observer, self._candidates = (
            context,
            cluster,
            observer,
            candidates,
        )
        self._passed_at: dict[str, float] = {}  # by key: when the runner's pass was first seen
        self._without_secrets: set[str] = set()

    def follow(self, attempts: Sequence[Attempt], files: Sequence[AttemptFiles], can_wait: bool) -> None:
        """Take one step for each. With `can_wait`, nothing waits for the room that a passed one takes."""
        state = self._context.state
        for before, found in zip(attempts, files, strict=True):
            allocation = state.allocations.get(before.allocation or 0)
            seen = (
                Sighting(found, allocation, self._observer.last_seen(allocation))
                if allocation
                else Sighting(found)
            )
            attempt, act = self._step(before, seen)
            is_put_off = can_wait and self._can_be_confirmed_later(attempt)
            self._observer.note_act(attempt.key, attempt.allocation or 0, Act.WAIT if is_put_off else act)

    def due_to_be_sent(self, attempts: Sequence[Attempt]) -> list[Attempt]:
        """The attempts whose files must go to the cluster now. It ends those that were stopped first."""
        steps = (
            self._step(each, Sighting())
            for each in attempts
            if each.phase is not Phase.SENT and not each.claim
        )
        return [attempt for attempt, act in steps if act is Act.SUBMIT]

    def _step(self, before: Attempt, seen: Sighting) -> tuple[Attempt, Act]:
        state, timeout_s = self._context.state, self._candidates.queue_timeout_s(before)
        attempt, act = follow(before, seen, timeout_s, self._context.clock())
        state.put_attempt(attempt)
        if act is Act.WITHDRAW:
            state.flush()  # else a resumed run would not know why
            if self._cluster.call(folders.withdraw, attempt.paths):
                attempt, act = replace(attempt, claim=WITHDRAWN), Act.CONCLUDE
        if attempt.held_until and seen.allocation:
            state.put_allocation(replace(seen.allocation, kept=True, closing=True))
        if act is Act.CONCLUDE:
            state.put_attempt(attempt := self._conclude(attempt, seen))
        elif attempt.stopping and attempt.claim:
            self._remove_secrets(attempt)  # so that a runner that is just starting runs nothing
        return attempt, act

    def _can_be_confirmed_later(self, attempt: Attempt) -> bool:
        """Whether the scheduler's word on a pass can wait, and share a later query.

        It can when other jobs need this one, since they start on the runner's word alone.
        """
        job, now = self._context.state.jobs[attempt.job], self._context.clock()
        has_passed = (
            attempt.result and not attempt.failure and not (job.definition.work.tests or attempt.experiment)
        )
        if not has_passed or job.name not in self._context.state.needed or attempt.stopping:
            return False
        passed_at = self._passed_at.setdefault(attempt.key, now)
        return now < passed_at + self._cluster.scheduler.query_gap_s * _CONFIRM_AFTER_GAPS

    def _conclude(self, attempt: Attempt, seen: Sighting) -> Attempt:
        """The attempt with its final state and verdict. This also cleans up after it."""
        decision = gather_and_decide(self._context, attempt, seen)
        attempt = decision.attempt
        if decision.free_workspace:
            with contextlib.suppress(OSError):
                self._cluster.call(full_disk.remove_workspaces, attempt.paths.root)
        if attempt.folder:
            self._remove_secrets(attempt)
        self._give_tests_back(attempt)
        self._candidates.note_end(attempt)
        return attempt

    def _remove_secrets(self, attempt: Attempt) -> None:
        if attempt.key not in self._without_secrets:
            if attempt.live:
                self._context.state.flush()  # else a resumed run would take the missing file for damage
            self._cluster.call(folders.remove_secrets, attempt.paths)
            self._without_secrets.add(attempt.key)

    def _give_tests_back(self, attempt: Attempt) -> None:
        """Put an interrupted shard's unfinished tests back in the queue, and those that do not count."""
        work = self._context.state.jobs[attempt.job].definition.work
        was_interrupted = attempt.state is State.CANCELLED or attempt.blames_cluster
        if not (work.tests and not attempt.experiment and may_have_run(attempt) and was_interrupted):
            return
        merely_lost = not attempt.failure or attempt.failure.cause in (Cause.TERMINATED, Cause.CUT_SHORT)
        is_in_doubt = attempt.cut_short == MEMORY_IN_DOUBT
        passes_too = bool(attempt.cut_short)  # their process never ended, and may have failed at its exit
        passes_too |= bool(attempt.end and attempt.end.preempted)  # a test may answer SIGTERM with code 0
        with contextlib.suppress(OSError):  # its tests then stay without a result, which fails the job
            failures_too = is_in_doubt or not merely_lost
            self._cluster.call(shards.release, attempt.paths.job, attempt.number, failures_too, passes_too)
