"""Stands in for the runner: the real files, time limit and queue of tests, around steps that take time."""

from types import SimpleNamespace

from sgate.protocol import codec
from sgate.protocol.result import Cause, Failure, Progress, Result
from sgate.protocol.spec import Spec
from sgate.protocol.testing import records
from sgate.protocol.testing.queue import BatchPlan, Queue
from sgate.protocol.testing.records import TestResult, TestStatus, Trial
from sgate.runner.failure import Failed
from sgate.runner.limits.time_limit import TimeLimit
from sgate.runner.testing.report import report_on

BAD_NODE = "n1"
TESTS = ("t1", "t2", "t3", "t4")
_WORDS = "assert N == N"
_BATCHES = (TESTS[:2], TESTS[2:3], TESTS[3:])


class Runner:
    """Its life is a generator, which yields how long each part takes."""

    def __init__(self, world, job, step, folder, grant, exited):
        self._world, self._job, self.step, self._folder = world, job, step, folder
        self._clock, self._weather, self._ledger = world.clock, world.weather, world.ledger
        self._grant, self._exited = grant, exited
        self.spec = None  # while it works
        self._report, self._starved, self._is_ending = None, False, False
        self._live(self._attempt())

    def terminate(self):
        if self._life and not self._is_ending:
            self._is_ending = True
            self._live(self._last_moments())

    def kill(self):
        self._life = None
        self._stop_working()

    def crash(self):
        if self._life:
            self.kill()
            self._exit(137)

    def _exit(self, code):
        if self.step:
            self._world.slurm.end_step(self._job, self.step, "FAILED" if code else "COMPLETED")
        self._exited("/".join(self._folder.root.parts[-2:]), code)

    def _live(self, life):
        self._life = life
        self._go_on(life)

    def _go_on(self, life):
        if life is not self._life:
            return
        try:
            self._clock.after(next(life), self._go_on, life)
        except StopIteration as end:
            self._life = None
            self._exit(end.value)

    def _attempt(self):
        yield self._weather.seconds(0.05, 3)
        self.spec, job = codec.loads(Spec, self._folder.spec.read_bytes()), self._job
        self._limit = TimeLimit(self.spec, SimpleNamespace(check=lambda _: None), self._grant)
        self.nodes = job.nodes[: self.spec.nodes]
        self._write(self._folder.progress, Progress(job.id, self._clock.now, self.nodes, job.partitions[0]))
        if self._folder.private.exists():
            self._folder.private.unlink()
            self._ledger.placed(self, self.spec, job)
            self._ledger.began(self, self.spec)
            try:
                failure = yield from self._work()
            except Failed as stop:
                failure = stop.failure
        else:
            failure = Failure(Cause.WORKDIR, "runner", "The attempt's private file is missing.")
        self._publish(failure)
        yield self._weather.seconds(0.02, 4)
        return 1 if failure else 0

    def _last_moments(self):
        yield self._weather.seconds(0.05, 10)
        if self.spec:
            self._publish(Failure(Cause.TERMINATED, "step", "The runner was told to stop."))
        return 1

    def _take(self, seconds):
        yield max(0, min(seconds, self._limit.left_s() + 0.001))
        self._limit.check("step")

    def _work(self):
        spec = self.spec
        truth = self._world.truths[spec.run, spec.job]
        if "bad-node" in self._weather and BAD_NODE in self.nodes:
            return Failure(Cause.PREFLIGHT, "preflight", "A GPU has fallen off the bus.", nodes=(BAD_NODE,))
        yield from self._take(truth.seconds)
        if spec.tests and spec.tests.experiment:
            return (yield from self._trials(truth))
        if truth.fault == "step":
            return Failure(Cause.EXIT, "step", "The step exited with 3.", exit_code=3, symptom=_WORDS)
        if truth.fault == "memory":  # in a step of its own, whose exit code it ignores
            self._starved = True
            self._world.slurm.end_step(self._job, self._world.slurm.add_step(self._job, []), "OUT_OF_MEMORY")
        if spec.work.tests:
            yield from self._shard(truth)
        if self._report and self._report.failed:
            return Failure(Cause.TESTS, "tests", "A test failed.", exit_code=1)
        self._ledger.passed(spec)
        return None

    def _shard(self, truth):
        queue, number, outcomes = Queue(self._folder.job), self.spec.attempt, []
        plan = queue.publish(BatchPlan(_BATCHES), number)
        while batch := queue.take(plan, number):
            for test in batch:
                self._ledger.began(self, self.spec, test)
                yield from self._take(truth.seconds / 2)
                outcomes.append(self._outcome(truth, test))
                queue.journal(number).append(outcomes[-1:])
                self._ledger.tested(self, self.spec, outcomes[-1])
                self._report = report_on(outcomes)
        self._report = report_on(outcomes)

    def _trials(self, truth):
        yield from self._take(truth.seconds)
        trials = (
            Trial(series.setting, self._outcome(truth, test), series.at_base)
            for series in self.spec.tests.series
            for test in series.judged * min(series.times, series.enough_failures or series.times)
        )
        self._report = records.TestReport(trials=tuple(trials))

    def _outcome(self, truth, test):
        place = {"attempt": self.spec.attempt, "nodes": self.nodes}
        if test == truth.fault or (truth.fault and not self.spec.work.tests):
            return TestResult(test, TestStatus.FAILED, 1, "assert 1 == 2", "test", _WORDS, **place)
        return TestResult(test, TestStatus.PASSED, 1, **place)

    def _publish(self, failure):
        said = failure.message if failure else "ok"
        if not failure and self._starved and not self._world.truths[self.spec.run, self.spec.job].silent:
            said = f"slurmstepd: error: Detected 1 oom_kill event in StepId={self._job.id}.0."
        self._folder.log.write_text(f"2027-01-15T08:00:00.000Z [step] {said}\n")
        if not self._weather.strikes("lost-files", 0.3):
            self._write(self._folder.result, Result(self.spec.token, failure, tests=self._report))
        outcome = failure.cause.value if failure else "passed"
        self._clock.note(f"runner of {self.spec.job}/{self.spec.attempt} in {self._job.id}: {outcome}")
        self._stop_working()

    def _stop_working(self):
        self.spec = None
        self._ledger.ended(self)

    def _write(self, path, record):
        self._world.disk.write(path, codec.dumps(record))
