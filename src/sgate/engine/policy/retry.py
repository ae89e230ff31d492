"""When a job is retried, after what pause, and which nodes the retry avoids."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sgate.engine.policy.caches import Answer, doubts_of, is_conclusive, restored_by
from sgate.engine.policy.verdict import NOT_STARTED, WORKDIR
from sgate.model.run import Attempt, JobRun, Purpose, State
from sgate.model.verdict import Category, Verdict
from sgate.protocol.backoff import back_off_s

LONGEST_PAUSE_S = 600


@dataclass(frozen=True)
class Retry:
    """Make another attempt of a shard, after a pause."""

    shard: int | None
    pause_s: float
    borrows: bool = True
    without_cache: bool = False


def due_retries(job: JobRun, work: Sequence[Attempt], first_pause_s: float) -> list[Retry]:
    """The retries that a job needs now. `work` are its attempts without the experiments.

    Only a failure that is the cluster's fault is retried, up to the job's `retries` for each shard. The pause
    triples each time. A bad node costs no pause, since the retry goes elsewhere. The attempts that look into
    a cache's part in a failure come on top.
    """
    retries: list[Retry] = []
    doubts = doubts_of(job, work)
    for shard in dict.fromkeys(attempt.shard for attempt in work):
        tries = [attempt for attempt in work if attempt.shard == shard]
        last, counted = tries[-1], sum(not (each.cut_short or is_conclusive(each)) for each in tries)
        doubt = doubts.get(shard)
        cold = doubt.answer is not Answer.NEEDS_CONTROL if doubt else last.without_cache
        if was_cut_short(last):
            retries.append(Retry(shard, 0, borrows=not last.cut_short, without_cache=cold))
        elif last.blames_cluster and counted <= job.definition.retries and not last.held_until:
            pause_s = back_off_s(counted - 1, first_pause_s, LONGEST_PAUSE_S, factor=3)
            # A bad cache can look like a bad download or disk. So the last retry does without.
            is_last = counted == job.definition.retries and not doubt
            cold |= bool(
                is_last and restored_by(last) and last.verdict and last.verdict.category is Category.INFRA
            )
            retries.append(Retry(shard, 0 if _node_verdict(last) else pause_s, without_cache=cold))
        elif doubt and doubt.is_open and is_conclusive(last):
            retries.append(Retry(shard, 0, without_cache=cold))
    return retries


def was_cut_short(attempt: Attempt) -> bool:
    """Whether a borrowed allocation failed the attempt, or it was dismissed just as it took tests."""
    return attempt.state is State.CANCELLED and (bool(attempt.cut_short) or may_have_run(attempt))


def may_have_run(attempt: Attempt) -> bool:
    """Whether its runner was seen, or an allocation claimed it: the runner's files may show late."""
    return attempt.started is not None or bool(attempt.claim and not attempt.claim.withdrawn)


def blamed_nodes(attempts: Sequence[Attempt]) -> tuple[str, ...]:
    """The nodes that these attempts' verdicts blame. A retry never runs there."""
    return tuple(node for verdict in filter(None, map(_node_verdict, attempts)) for node in verdict.nodes)


def doubted_nodes(attempts: Sequence[Attempt]) -> tuple[str, ...]:
    """The nodes to avoid if possible: the blamed ones, and those that could not use the work directory."""
    stuck = (each for each in attempts if each.verdict and each.verdict.kind in (NOT_STARTED, WORKDIR))
    return (*blamed_nodes(attempts), *(node for attempt in stuck for node in attempt.nodes))


def _node_verdict(attempt: Attempt) -> Verdict | None:
    verdict, counts = attempt.verdict, attempt.purpose is not Purpose.EXPERIMENT and not attempt.live
    return verdict if counts and verdict and verdict.category is Category.NODE else None
