"""The words for an attempt that all views share: what it is for, its state, and why it waits."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from sgate.model.run import Attempt, JobRun, Phase, Purpose, RunView, State
from sgate.protocol.durations import format_duration

CUT_SHORT = "cut short"
MAX_JOBS = "max_jobs"  # starts each reason that is about this limit, the engine's too
NOT_YET_SUBMITTED = "not yet submitted"


def purpose_text(attempt: Attempt, attempts: Sequence[Attempt]) -> str:
    """Why an attempt is made. Only one that follows a failure of the cluster is called a retry."""
    purpose: str = attempt.purpose.value
    if attempt.purpose is not Purpose.RETRY:
        return purpose
    earlier = [each for each in attempts if each.shard == attempt.shard and each.number < attempt.number]
    if earlier and earlier[-1].cut_short:
        return "run again"
    if attempt.without_cache and not (earlier and earlier[-1].blames_cluster):
        return "without cache"
    return purpose


def state_text(attempt: Attempt) -> str:
    """An attempt's state. One that was cut short is stored as cancelled, although nobody cancelled it."""
    return CUT_SHORT if attempt.cut_short else attempt.state.value


class Waits:
    """Tells why the attempts of a run wait. The view must hold all the run's jobs."""

    def __init__(self, view: RunView, now: float) -> None:
        self._view, self._now = view, now

    def reason(self, attempt: Attempt) -> str:
        """Why an attempt is pending. Empty if it is not, or if the scheduler has it and gives no reason."""
        if attempt.state is not State.PENDING:
            return ""
        if attempt.reason or attempt.job_ids or attempt.stopping:
            return attempt.reason
        if attempt.not_before > max(self._now, attempt.created):
            return f"a pause of {format_duration(attempt.not_before - attempt.created)} before the retry"
        return self._beyond_max_jobs.get((attempt.job, attempt.number), NOT_YET_SUBMITTED)

    def doing(self, attempt: Attempt) -> str:
        """What a live attempt is doing: its step, or why it waits."""
        if attempt.result:
            return "ending"
        if attempt.stopping:
            return "cancelling"
        if attempt.state is State.RUNNING:
            return attempt.step or "starting"
        return self.reason(attempt) or "queued"

    def in_sgate(self, job: JobRun) -> str:
        """Why sgate holds back all that is left of a job, or "". It omits the run's share, which changes."""
        live = [attempt for attempt in self._view.attempts[job.name] if attempt.live]
        if not live or any(attempt.job_ids for attempt in live):
            return ""
        reason = self.reason(live[0])
        if reason.startswith(MAX_JOBS):
            return re.split("[,;]", reason)[0]
        return "" if reason == NOT_YET_SUBMITTED else reason

    @cached_property
    def _beyond_max_jobs(self) -> dict[tuple[str, int], str]:
        """The reasons of the attempts for which `max_jobs` leaves no room. The engine never looks at them."""
        by_cluster: dict[str, list[Attempt]] = defaultdict(list)
        for job in self._view.jobs:
            by_cluster[job.cluster] += [each for each in self._view.attempts[job.name] if each.live]
        reasons: dict[tuple[str, int], str] = {}
        for cluster, live in by_cluster.items():
            behind = list(filter(is_untried, live))
            # Only the engine knows what other runs hold, so its word on one attempt goes for those behind.
            reason = next((each.reason for each in live if each.reason.startswith(MAX_JOBS)), "")
            if not reason and (settings := self._view.run.clusters.get(cluster)):
                ahead = sum(each.not_before <= self._now for each in live if not is_untried(each))
                behind = behind[max(0, settings.max_jobs - ahead) :]
                reason = f"{MAX_JOBS} ({settings.max_jobs}) is reached"
            reasons |= {(attempt.job, attempt.number): reason for attempt in behind if reason}
        return reasons


def is_untried(attempt: Attempt) -> bool:
    """Whether a live attempt was never up for submission. Why that is depends on the run's other jobs."""
    return attempt.live and attempt.phase is Phase.UNSENT and attempt.waiting_since is None
