"""Decides whether to split a suite at all. Parted tests can hide a fault that a plain run shows."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from sgate.protocol.testing.queue import BatchPlan
from sgate.protocol.testing.records import TestSettings
from sgate.runner.testing.batches import make_batches
from sgate.runner.testing.links import parts
from sgate.runner.testing.suite import Case

WORTH_SAVING_S = 10
LONGEST_HEAD_START_S = 30
# A gtest process is told its tests before it starts, so a head start cannot keep them in one.
FEW_GTESTS = 20


def split(
    cases: Sequence[Case], durations_s: Mapping[str, float], tests: TestSettings, isolated: Collection[str]
) -> BatchPlan:
    """One batch if shards would save little. If that is not known, a head start for the shard that plans."""
    known_s = {case.test: durations_s[case.test] for case in cases if case.test in durations_s}
    if tests.shards > 1 and _saving_s(cases, known_s, tests.shards, isolated) >= WORTH_SAVING_S:
        return BatchPlan(make_batches(cases, durations_s, tests.shards, isolated))
    if tests.shards == 1 or len(cases) - len(known_s) <= (FEW_GTESTS if tests.runner == "gtest" else 0):
        return BatchPlan(make_batches(cases, durations_s, 1, isolated))
    head_start_s = min(sum(known_s.values()) + WORTH_SAVING_S, LONGEST_HEAD_START_S)
    # What is known of the short tests says nothing of the rest, which must spread if they are long.
    return BatchPlan(make_batches(cases, {}, tests.shards, isolated), open_at=time.time() + head_start_s)


def keep_together(plan: BatchPlan, scenes: Sequence[Sequence[str]], cases: Sequence[Case]) -> BatchPlan:
    """Makes first batches of tests that have failed together, in the order that they then had."""
    if len(plan.batches) < 2 or not scenes:
        return plan
    part_of, due = parts(cases), {case.test for case in cases}
    firsts: list[tuple[str, ...]] = []
    for scene in scenes:
        tests = [test for test in scene if test in due]
        heads = dict.fromkeys(part_of[test][0] for test in tests if test in part_of)
        tests += [other for head in heads for other in part_of[head]]
        chosen = set(tests)
        overlapping = [batch for batch in firsts if not chosen.isdisjoint(batch)]
        joined = tuple(dict.fromkeys(test for batch in (*overlapping, tests) for test in batch))
        firsts = [*(batch for batch in firsts if batch not in overlapping), joined]
    placed = {test for batch in firsts for test in batch}
    others = (tuple(test for test in batch if test not in placed) for batch in plan.batches)
    return replace(plan, batches=tuple(batch for batch in (*firsts, *others) if batch))


def _saving_s(
    cases: Sequence[Case], known_s: Mapping[str, float], shards: int, isolated: Collection[str]
) -> float:
    firsts = {part[0]: part for part in parts([each for each in cases if each.test not in isolated]).values()}
    parts_s = (sum(known_s.get(test, 0) for test in part) for part in firsts.values())
    total_s = sum(known_s.values())
    return total_s - max([total_s / shards, *known_s.values(), *parts_s])
