"""Decides whether to split a suite at all, and in which order a shard takes the queue's batches.

A suite of unknown length gets a head start: for a while only the shard that planned it takes batches, in the
suite's order. A short suite is thus over before the other shards join.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from sgate.protocol.testing.queue import BatchPlan, Queue
from sgate.protocol.testing.records import TestSettings
from sgate.runner import clock
from sgate.runner.session import Session
from sgate.runner.testing.sharding.batches import make_batches, unsplittable_groups
from sgate.runner.testing.suite import CollectedTest

WORTH_SAVING_S = 10
LONGEST_HEAD_START_S = 30
# A gtest process is told its tests before it starts, so a head start cannot keep them in one.
FEW_GTESTS = 20
LOOK_EVERY_S = 0.25


def plan_batches(
    cases: Sequence[CollectedTest],
    durations_s: Mapping[str, float],
    settings: TestSettings,
    isolated: Collection[str],
    workers: int = 0,
) -> BatchPlan:
    """Cut a suite into batches; into a single one if shards would save little.

    If the saving is not known, the shard that plans gets a head start. A suite that asks for several
    `workers` is split in any case, so it needs no such care.
    """
    if workers > 1:
        return BatchPlan(make_batches(cases, durations_s, settings.shards, isolated))
    known_s = {case.test: durations_s[case.test] for case in cases if case.test in durations_s}
    if settings.shards > 1 and _saving_s(cases, known_s, settings.shards, isolated) >= WORTH_SAVING_S:
        return BatchPlan(make_batches(cases, durations_s, settings.shards, isolated))
    if settings.shards == 1 or len(cases) - len(known_s) <= (FEW_GTESTS if settings.runner == "gtest" else 0):
        return BatchPlan(make_batches(cases, durations_s, 1, isolated))
    head_start_s = min(sum(known_s.values()) + WORTH_SAVING_S, LONGEST_HEAD_START_S)
    # What is known of the short tests says nothing of the rest, which must spread if they are long.
    return BatchPlan(make_batches(cases, {}, settings.shards, isolated), open_at=time.time() + head_start_s)


def keep_together(
    plan: BatchPlan, sequences: Sequence[Sequence[str]], cases: Sequence[CollectedTest]
) -> BatchPlan:
    """Put each sequence of tests that failed together into one of the first batches, in its earlier order."""
    if len(plan.batches) < 2 or not sequences:
        return plan
    group_of, due = unsplittable_groups(cases), {case.test for case in cases}
    firsts: list[tuple[str, ...]] = []
    for sequence in sequences:
        tests = [test for test in sequence if test in due]
        heads = dict.fromkeys(group_of[test][0] for test in tests if test in group_of)
        tests += [other for head in heads for other in group_of[head]]
        chosen = set(tests)
        overlapping = [batch for batch in firsts if not chosen.isdisjoint(batch)]
        joined = tuple(dict.fromkeys(test for batch in (*overlapping, tests) for test in batch))
        firsts = [*(batch for batch in firsts if batch not in overlapping), joined]
    placed = {test for batch in firsts for test in batch}
    others = (tuple(test for test in batch if test not in placed) for batch in plan.batches)
    return replace(plan, batches=tuple(batch for batch in (*firsts, *others) if batch))


def _saving_s(
    cases: Sequence[CollectedTest], known_s: Mapping[str, float], shards: int, isolated: Collection[str]
) -> float:
    """How much sooner the tests with known durations would end on `shards` shards than on one."""
    groups = unsplittable_groups([case for case in cases if case.test not in isolated])
    firsts = {group[0]: group for group in groups.values()}
    groups_s = (sum(known_s.get(test, 0) for test in group) for group in firsts.values())
    total_s = sum(known_s.values())
    return total_s - max([total_s / shards, *known_s.values(), *groups_s])


def take_in_order(
    queue: Queue, plan: BatchPlan, attempt: int, order: Sequence[str], together: Mapping[str, Sequence[str]]
) -> Iterator[Sequence[str]]:
    """Yield the tests in `order` for the shard with the head start, and claim each batch only on reaching it.

    A test is handed out at once with those that `together` has for it.
    """
    batch_of = {test: number for number, batch in enumerate(plan.batches) for test in batch}
    held: set[str] = set()
    tried: set[int] = set()
    run: list[str] = []
    for test in order:
        if batch_of[test] not in tried:
            if run:
                yield run
            run = []
            tried.add(batch_of[test])
            held.update(queue.take(plan, attempt, only=batch_of[test]))
        if test in held:
            run += together.get(test, [test])
            held.difference_update(together.get(test, [test]))
    if run:
        yield run


def wait_for_head_start(session: Session, queue: Queue, plan: BatchPlan) -> None:
    """Wait until the queue is open to all shards, or empty."""
    # The nodes' clocks may differ, and a process that waits here is silent.
    silence_s = session.spec.work.silence_timeout_s or float("inf")
    deadline = clock.now() + min(plan.open_at - time.time(), LONGEST_HEAD_START_S, silence_s / 2)
    while clock.now() < deadline and not queue.state().drained:
        session.pause(LOOK_EVERY_S)
