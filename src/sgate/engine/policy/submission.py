"""Where an attempt may be submitted, and when to give up on a submission that does not get through."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from sgate.cluster.scheduler import NodeConstraints, SubmissionRefused
from sgate.engine.policy.verdict import refused
from sgate.model.experiments import Arm
from sgate.model.run import Attempt
from sgate.model.verdict import Category

OUTAGE_TIMEOUT_S = 900
LONGEST_BACK_OFF_S = 60


def node_constraints(attempt: Attempt, blamed: tuple[str, ...], doubted: tuple[str, ...]) -> NodeConstraints:
    """The nodes that an attempt must use or avoid. An experiment's depend on its arm."""
    if not (experiment := attempt.experiment):
        return NodeConstraints(blamed, doubted)
    if experiment.arm is Arm.PEER:
        like = next(iter(experiment.nodes), None)
        return NodeConstraints((*blamed, *experiment.avoid, *doubted), like=like)
    if not experiment.nodes and experiment.probe:
        return NodeConstraints(experiment.avoid, doubted)
    return NodeConstraints(exactly=experiment.nodes)


def after_refusal(attempt: Attempt, refusal: SubmissionRefused, may_wait: bool, now: float) -> Attempt:
    """The attempt after the scheduler refused it: dropped, put off, or stopped with a verdict.

    An experiment, or a retry with no node left, is dropped, so that the earlier verdict stands. A lack of
    capacity is waited out only if `may_wait`, which takes a `queue_timeout` to bound it.
    """
    if refusal.category is Category.NODE or (attempt.experiment and not attempt.experiment.probe):
        return replace(attempt, stopping=True, submit_error=str(refusal))
    if refusal.category is Category.CAPACITY and may_wait:
        pause_s = min(LONGEST_BACK_OFF_S, 1 + (now - (attempt.waiting_since or now)) / 2)
        return replace(attempt, reason=str(refusal), not_before=now + pause_s)
    return replace(attempt, stopping=True, verdict=refused(refusal))


def sits_out_outage(attempt: Attempt, has_answered: bool, is_lasting: bool, now: float) -> bool:
    """Whether to keep trying a cluster that does not answer. `is_lasting` errors do not pass by waiting.

    A cluster that has never answered is more likely misconfigured than down, so it gets no time at all.
    """
    return has_answered and not is_lasting and now - (attempt.unanswered_since or now) < OUTAGE_TIMEOUT_S


def is_held_up(attempts: Iterable[Attempt]) -> bool:
    """Whether any of the attempts is still to be submitted, after a try that got no answer."""
    return any(
        each.unanswered_since and not (each.job_ids or each.claim or each.stopping) for each in attempts
    )
