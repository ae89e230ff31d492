"""Runs a case through the real policy and the real schedule of trials, on a cluster on paper.

There is one shard, and a workspace lasts for one trial. The queue is busy: the build and the tests have each
waited once, and an experiment waits too unless it follows the last one on the same node.
"""

from collections import Counter
from functools import partial

from benchmarks.faults.behaviour import SKIP, Scene, behave, exits_badly
from benchmarks.faults.cases import TEST_S
from benchmarks.faults.score import Seen
from sgate.protocol.testing.records import TestStatus
from tests.engine.experiments.world import GREEN, HOME, SHARD, World

TESTS = len(SHARD)


class Notes:
    def __init__(self):
        self.values, self.counts = {}, Counter()

    def settle(self, name, value):
        return self.values.setdefault(name, value) if value else self.values.get(name)

    def count(self, name):
        self.counts[name] += 1
        return self.counts[name]


class Subject:
    def __init__(self, faults):
        self.faults, self.notes = faults, Notes()
        self._run = self._scene = None

    def test(self, number, run):
        if run is not self._run:
            self._run, self._scene = run, Scene(run.node, run.base, self.notes, run.left, set())
        result = behave(self.faults, number, self._scene)
        return TestStatus.SKIPPED if result == SKIP else result

    def exits_badly(self, _):
        return exits_badly(self.faults, self._scene)


def measure(case, seed):
    subject = Subject(case.faults)
    tests = {name: partial(subject.test, number) for number, name in enumerate(SHARD)}
    new = tuple(SHARD[number] for number in case.new_tests)
    world = World({}, seed, quiet=tests, at_exit=subject.exits_badly, new=new, test_s=TEST_S)
    verdict = world.verdict()
    shown, reruns, held_s = bool(subject.notes.counts["shown"]), world.tests_run, world.clock
    world.node = HOME if seed % world.nodes == 0 else "another"
    return Seen(
        case,
        verdict.category.value,
        verdict.summary,
        green=verdict.category in GREEN,
        shown=shown,
        retry_passed=all(each.status is not TestStatus.FAILED for each in world.run_tests(SHARD, base=False)),
        reruns=reruns,
        experiments=len(world.requests),
        held_s=held_s,
        waits=world.waits,
    )
