"""Leaves out the experiments and trials that could mislead, so that they are asked for again."""

from __future__ import annotations

from dataclasses import replace

from sgate.engine.policy.experiments.collate import failures_of, trials_of
from sgate.engine.policy.experiments.record import REPLAY
from sgate.model.experiments import Arm, Experiment, ExperimentRequest, Investigation
from sgate.protocol.testing.records import TestStatus


def admissible(investigation: Investigation) -> Investigation:
    """The investigation with only the trials that count."""
    kept = replace(investigation, experiments=())
    for experiment in investigation.experiments:
        if _is_about_present_failures(kept, experiment.request) and not is_spoilt_by_shard(kept, experiment):
            kept = replace(kept, experiments=(*kept.experiments, _without_loose_replays(experiment)))
    return kept


def is_spoilt_by_shard(earlier: Investigation, experiment: Experiment) -> bool:
    """Whether a shard that ran beside an experiment may have caused failures that lead to an excuse.

    A shard is part of the change. If it holds a port, say, the base fails too, and only on that node.
    """
    if not experiment.crowded:
        return False
    trials = trials_of(experiment)
    base_failed = any(trial.at_base and trial.outcome.status is TestStatus.FAILED for trial in trials)
    return base_failed or may_blame_node_unaided(earlier, experiment.request)


def may_blame_node_unaided(earlier: Investigation, request: ExperimentRequest) -> bool:
    """Whether the change's failures in this experiment could make a node bad, with no base to bear them out.

    The first experiment on a node stops at too few failures for that.
    """
    before = (each for each in earlier.experiments if each.request.lane == request.lane)
    return not earlier.has_base and any(map(trials_of, before))


def _is_about_present_failures(earlier: Investigation, request: ExperimentRequest) -> bool:
    """Whether its tests still count as failures of its attempt. A later attempt may have run them too."""
    failures = failures_of(earlier)
    series = (*request.series, *(comparison.series for comparison in request.comparisons))
    tests = (test for each in series for test in each.judged)
    return all(test in failures and failures[test].attempt == request.failed_attempt for test in tests)


def _without_loose_replays(experiment: Experiment) -> Experiment:
    """An unfinished experiment on a peer, without the change's replays if they passed.

    The test must pass once more after its shard on the same node, since a later test may spoil that.
    """
    report = experiment.report
    if not (report and experiment.unfinished and experiment.request.arm is Arm.PEER):
        return experiment
    replays = [trial for trial in report.trials if trial.setting == REPLAY and not trial.at_base]
    failed = {trial.number for trial in replays if trial.outcome.status is TestStatus.FAILED}
    trials = (trial for trial in report.trials if trial not in replays or trial.number in failed)
    return replace(experiment, report=replace(report, trials=tuple(trials)))
