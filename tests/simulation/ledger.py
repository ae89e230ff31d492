"""What really happened on the cluster, and the promises that are checked against it."""

from collections import Counter

from sgate.engine.policy import ending
from sgate.model.run import State
from sgate.protocol.result import Cause
from sgate.protocol.testing.records import TestStatus
from tests.simulation.runner import TESTS

EARNED = "no green without a pass"
ONCE = "nothing runs twice at once"
IN_ORDER = "no job runs before its needs have passed"
TIDY = "no job is left in Slurm"
STRANGERS = "no stranger's job is cancelled"
ENDS = "every run ends"
FAIR = "no sound job is blamed"
KEPT = "no work is lost or repeated"
BOUNDED = "max_jobs is kept"
SECRETS = "no private file is left"
CONFINED = "each attempt gets what it asked for, and no more"
FRUGAL = "no allocation idles for long"


class Broken(AssertionError):
    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


def check(holds, promise, detail):
    if not holds:
        raise Broken(promise, detail)


class Ledger:
    def __init__(self, world):
        self._world = world
        self._holders = {}  # what only one may do at a time, to its runner
        self._starts = Counter()
        self._passes = set()  # (run, job), and (run, job, test)
        self._ended_runs = set()
        self.placements = {}  # (run, job, attempt) to its Slurm job

    def placed(self, runner, spec, allocation):
        """An attempt begins in an allocation."""
        key, job = (spec.run, spec.job, spec.attempt), self._world.jobs[spec.run, spec.job]
        check(key not in self.placements, ONCE, key)
        self.placements[key] = allocation
        wanted, step = job.resources, runner.step
        others = {(run, name) for (run, name, _), each in self.placements.items() if each is allocation}
        is_private = any(not self._world.jobs[each].share or self._world.jobs[each].lock for each in others)
        beside = len(allocation.worker.runners) > 1
        granted = step or allocation
        cpus = allocation.cpus if wanted.exclusive else wanted.cpus or 1
        memory_mb = wanted.memory_mb or cpus * 1000
        for holds, detail in (
            (len({run for run, _ in others}) == 1, "its allocation is another run's"),
            (len(others) == 1 or not is_private, "`share` or `lock`"),
            (not job.lock or allocation.singleton, "`lock`"),
            (not wanted.partitions or allocation.partitions[0] in wanted.partitions, "`partition`"),
            (not wanted.sbatch or "n3" not in runner.nodes, "--exclude"),
            (not wanted.exclusive or (allocation.exclusive and not beside), "`exclusive`"),
            (len(runner.nodes) == wanted.nodes and (wanted.nodes == 1 or not beside), "`nodes`"),
            ((granted.cpus, granted.gpus) == (cpus, wanted.gpus), "`cpus` or `gpus`"),
            ((granted.memory_mb or allocation.memory_mb) == memory_mb, "`memory`"),
        ):
            check(holds, CONFINED, f"{key} in {allocation.id}: {detail}")

    def stepped(self, allocation, step):
        """A job step is asked for. Slurm would refuse it, or make it wait, if it did not fit."""
        steps = [step, *(each for each in allocation.steps if each.state == "RUNNING" and each.cpus)]
        fits = all(
            sum(getattr(each, what) for each in steps) <= getattr(allocation, what)
            for what in ("cpus", "memory_mb", "gpus")
        )
        is_apart = len(steps) == 1 or not any(each.overlaps for each in steps)
        check(fits and is_apart, CONFINED, f"{step} in {allocation.id}")

    def idled(self, allocation, seconds):
        check(seconds < 20, FRUGAL, f"job {allocation.id}")

    def began(self, runner, spec, test=None):
        job, key = self._world.jobs[spec.run, spec.job], (spec.run, spec.job)
        check(spec.run not in self._ended_runs, TIDY, f"{spec.job} works after its run has ended")
        for need in job.needs:
            check((spec.run, need.job) in self._passes, IN_ORDER, f"{spec.job} needs {need.job}")
        if test:
            things = [(*key, test)]
        else:
            side_by_side = spec.tests is not None  # shards and experiments
            things = [(*key, spec.attempt) if side_by_side else key, *[job.lock] * bool(job.lock)]
        for thing in things:
            check(self._holders.setdefault(thing, runner) is runner, ONCE, thing)
        if not test and not (spec.tests and spec.tests.experiment):
            self._count(things[0])

    def tested(self, runner, spec, outcome):
        del self._holders[spec.run, spec.job, outcome.test]
        self._count((spec.run, spec.job, outcome.test))
        if outcome.status is TestStatus.PASSED:
            self._passes.add((spec.run, spec.job, outcome.test))

    def passed(self, spec):
        self._passes.add((spec.run, spec.job))

    def ended(self, runner):
        self._holders = {thing: holder for thing, holder in self._holders.items() if holder is not runner}

    def submitted(self):
        """Rivals count as one, and a late job, which the engine took for lost, not at all."""
        jobs = self._world.slurm.jobs.values()
        folders = {job.folder for job in jobs if job.live and not job.stranger and not job.late}
        check(len(folders) <= self._world.max_jobs, BOUNDED, len(folders))

    def cancelled(self, job):
        check(not job.stranger, STRANGERS, f"job {job.id}")

    def run_ended(self, view):
        run = view.run
        self._ended_runs.add(run.id)
        for job in view.jobs:
            self._check_job(view, job)
        states = {job.state for job in view.jobs}
        check(run.state is not State.PASSED or states == {State.PASSED}, EARNED, f"the run, with {states}")
        check(all(state.ended for state in states), ENDS, f"the run, with {states}")
        folder = self._world.workdir / "runs" / run.key
        own = (job for job in self._world.slurm.all_jobs if job.live and job.folder.is_relative_to(folder))
        # A late job that no answer has shown cannot be cancelled. It must exit at once, which `began` checks.
        left = [job for job in own if job.seen or not job.late or (job.worker and job.worker.runners)]
        check(not left, TIDY, [job.id for job in left])
        check(not any(folder.glob("*/*/private.json")), SECRETS, folder)

    def _count(self, work):
        self._starts[work] += 1

    def _check_repeats(self, view, job):
        """In harmless weather, work is repeated only after a borrowed allocation has rightly cut it short."""
        cut = [each for each in view.attempts[job.name] if each.cut_short]
        starts = [count for work, count in self._starts.items() if work[:2] == (view.run.id, job.name)]
        check(max(starts, default=0) <= 1 + sum(bool(each.started) for each in cut), KEPT, job.name)
        starved = any(self._world.truths[view.run.id, each.name].fault == "memory" for each in view.jobs)
        for attempt in cut:
            reasons = {
                ending.ALLOCATION_ENDED: attempt.failure and attempt.failure.cause is Cause.CUT_SHORT,
                ending.MEMORY_IN_DOUBT: starved,
                ending.NO_STEP: "no-srun" in self._world.weather,
            }
            check(reasons.get(attempt.cut_short), KEPT, f"{attempt.key}: {attempt.cut_short}")

    def _check_job(self, view, job):
        weather, key = self._world.weather, (view.run.id, job.name)
        fault, said = self._world.truths[key].fault, f"{job.name} is {job.state.value}: {job.verdict}"
        hidden = self._world.truths[key].silent and not self._world.accounts_are_prompt
        if job.state is State.PASSED:
            needed = {key, *((*key, test) for test in TESTS if job.definition.work.tests)}
            check(needed <= self._passes and (not fault or hidden), EARNED, f"{job.name}, with fault {fault}")
        if job.state is State.FAILED and not fault:
            verdict = job.verdict
            timed_out = view.run.timeout_s and verdict.category.value == "timeout"
            check(timed_out or (verdict.category.value == "unknown" and self._is_foggy()), FAIR, said)
        if weather.harmless:
            self._check_repeats(view, job)
        if weather.harmless and job.state is State.ERROR:
            never_answered = not any(each.sent_at for each in view.attempts[job.name])
            check(never_answered and job.verdict.kind == "unreachable", KEPT, said)
        if weather.harmless and job.state is State.CANCELLED:
            check(any(other.state is State.FAILED for other in view.jobs), KEPT, said)

    def _is_foggy(self):
        """Whether the engine may be unable to learn why a job ended."""
        weather = self._world.weather
        return not weather.harmless and (
            "lost-files" in weather or "kills" in weather or not self._world.accounts_are_prompt
        )
