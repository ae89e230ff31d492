"""A cluster on paper: the real policy and the real schedule of trials, with faults given as functions."""

import random
from collections import defaultdict
from dataclasses import dataclass, field, replace

from sgate.engine.policy.experiments.decide import decide
from sgate.engine.policy.experiments.rounds import may_borrow
from sgate.model.experiments import Arm, Conclusion, Experiment, Investigation, LiveExperiment, OutsideFailure
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.protocol.testing import records
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.merge import RunOrder
from sgate.protocol.testing.records import TestResult, TestStatus, Trial, up_to
from sgate.runner.experiments.schedule import OutOfTime, TrialSchedule

FIRST = Verdict(Category.CODE, "test", Confidence.MEDIUM, "Tests failed.", step="tests")
SHARD = tuple(f"t{number:03}" for number in range(125))
HOME = "n1"
GREEN = (Category.FLAKY, Category.NODE)
SKIP = TestStatus.SKIPPED
PROCESS_S = 0.3
JOB_WAITS = 2  # in the queue: the build's, and then the tests'


@dataclass
class Run:
    node: str
    base: bool
    before: list  # in this trial
    left: set  # on the node, by any trial
    random: random.Random


@dataclass
class Queued:
    request: object
    borrows: bool
    held: str | None  # the node of the allocation that takes it, if it needs none of its own
    waits: int


def regression(run):
    return not run.base


def broken_base(run):
    return True


def bad_node(run):
    return run.node == HOME


def node_specific(run):
    return run.node == HOME and not run.base


def polluted_by(test):
    return lambda run: not run.base and test in run.before


def flake(rate):
    return lambda run: run.random.random() < rate


def race(rate):
    return lambda run: not run.base and run.random.random() < rate


def either(*faults):
    return lambda run: next(filter(None, (fault(run) for fault in faults)), False)


def saying(words, fault):
    return lambda run: fault(run) and words


def leaks(when=regression):
    """For `quiet`: leaves a segment on the node."""
    return lambda run: when(run) and run.left.add("segment")


def meets_segment(run):
    return "segment" in run.left


def removes_segment(run):
    """Fails on it, and cleans up."""
    return "segment" in run.left and not run.left.remove("segment")


@dataclass
class World:
    """The tests of `faults` have failed once, on HOME; without any, those that fail in a first run.

    The runner's witness sees nothing here. An experiment costs a wait in the queue unless the allocation that
    ran the last one can take it. `waits` is the longest chain of those.
    """

    faults: dict  # test to a function that gives true, or words, when it fails; or SKIP
    seed: int = 0
    quiet: dict = field(default_factory=dict)  # the same, for tests that passed in the job
    at_exit: object = None  # the same, for the process: a failed test hides it
    has_base: bool = True
    new: tuple = ()
    edited: tuple = ()
    nodes: int = 4
    obstacles: dict = field(default_factory=dict)  # by place
    known: tuple = ()  # the tests that have failed alike on another branch
    budget: float = 3600
    test_s: float = 0.04
    shard: tuple = SHARD
    clock: float = 0
    tests_run: int = 0
    requests: list = field(default_factory=list)  # those that were not dropped
    dropped: list = field(default_factory=list)
    waits: int = JOB_WAITS
    cuts: object = lambda experiment: None  # how many trials a borrowed allocation finishes, if not all
    empty_queue: bool = (
        False  # a peer is done before the failed node is; else it starts only when that is idle
    )
    one_at_a_time: bool = False
    set_up_s: float = 0.05

    def begin(self):
        """Runs the job, and gives the investigation of its failure."""
        self.random, self.left = random.Random(self.seed), defaultdict(set)
        self.node, self._held = HOME, None
        first = self.run_tests(self.shard, False)
        self.clock = self.tests_run = 0
        return self._investigation(
            self.faults or [each.test for each in first if each.status is TestStatus.FAILED]
        )

    def conclude(self):
        investigation = self.begin()
        done, live, held = [], [], HOME  # `held` is the node whose allocation waits for the engine
        for _ in range(60):
            now = replace(
                investigation,
                experiments=tuple(done),
                live=tuple(LiveExperiment(each.request) for each in live),
                budget_left_s=self.budget - self.clock,
            )
            answer = decide(now)
            if isinstance(answer, Conclusion):
                return answer
            self.dropped += answer.drop
            live = [each for each in live if each.request not in answer.drop]
            for request in answer.start:
                fits = held not in request.avoid if request.arm is Arm.PEER else held == HOME
                borrows = may_borrow(now, request)
                is_free = fits and borrows
                live.append(Queued(request, borrows, held if is_free else None, self.waits + (not is_free)))
            if live:
                live.sort(key=lambda each: (each.request.arm is Arm.PEER) != self.empty_queue)
                done.append(self._run_queued(live.pop(0)))
                held = done[-1].nodes[0] if done[-1].nodes else held
        raise AssertionError("the experiments never end")

    def _run_queued(self, queued):
        self.requests.append(queued.request)
        self._held = queued.held
        experiment = self.run(queued.request)
        if queued.borrows and experiment.report and (kept := self.cuts(experiment)) is not None:
            report = records.TestReport(trials=experiment.report.trials[:kept])
            experiment = replace(experiment, report=report, cut_short=True)
        if experiment.nodes:
            self.waits = max(self.waits, queued.waits)
        return experiment

    def verdict(self):
        return self.conclude().verdict

    def category(self):
        return self.verdict().category

    def _investigation(self, tests):
        failed = tuple(
            TestResult(
                test,
                TestStatus.FAILED,
                self.test_s,
                kind="test",
                signature="assert",
                attempt=1,
                nodes=(HOME,),
            )
            for test in sorted(tests)
        )
        return Investigation(
            FIRST,
            1,
            (HOME,),
            failed,
            (RunOrder(1, (self.shard,), (HOME,)),),
            dict.fromkeys(self.shard, self.test_s),
            has_base=self.has_base,
            base_error=self.obstacles.get(Arm.BASE),
            edited=frozenset(self.new + self.edited),
            known=dict.fromkeys(self.known, (OutsideFailure("assert", 7, "on the branch other"),)),
            used_nodes=frozenset([HOME]),
            one_at_a_time=self.one_at_a_time,
        )

    def run(self, request):
        peers = [node for number in range(self.nodes) if (node := f"n{number + 1}") not in request.avoid]
        if request.arm in self.obstacles or not peers:
            return Experiment(request, trial_error=self.obstacles.get(request.arm, "no other node is left"))
        self.node = (self._held or peers[0]) if request.arm is Arm.PEER else HOME
        self._deadline = self.clock + request.budget_s
        orders = records.TestSpec(series=request.series, comparisons=request.comparisons)
        schedule = TrialSchedule(self, orders, self.random)
        schedule.run()
        return Experiment(request, (self.node,), schedule.report())

    def now(self):
        return self.clock

    def trial(self, series, judged):
        processes = series.processes if series.whole else up_to(series.processes, judged)
        outcomes = self.run_tests([test for process in processes for test in process], series.at_base)
        if self.clock > self._deadline:
            raise OutOfTime
        return [
            Trial(series.setting, each, series.at_base)
            for each in outcomes
            if each.test in judged
            or each.status is TestStatus.FAILED
            or (series.whole and each.test in series.failed)
        ]

    def run_tests(self, tests, base):
        run, outcomes = Run(self.node, base, [], self.left[self.node], self.random), []
        for test in tests:
            fault = self.faults.get(test) or self.quiet.get(test)
            outcomes.append(
                _outcome(test, TestStatus.ABSENT if base and test in self.new else fault and fault(run))
            )
            run.before.append(test)
        self.tests_run += len(tests)
        self.clock += PROCESS_S + len(tests) * self.test_s
        if (
            self.at_exit
            and self.at_exit(run)
            and all(each.status is not TestStatus.FAILED for each in outcomes)
        ):
            outcomes.append(
                TestResult(PROCESS, TestStatus.FAILED, message="The test process exited with code 1.")
            )
        return outcomes


def _outcome(test, result):
    if isinstance(result, TestStatus):
        return TestResult(test, result)
    words = result if isinstance(result, str) else "assert"
    return (
        TestResult(test, TestStatus.FAILED, signature=words)
        if result
        else TestResult(test, TestStatus.PASSED)
    )
