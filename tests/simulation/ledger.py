"""What really happened on the cluster, and the promises that are checked against it."""

from collections import Counter

from sgate.model.run import State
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
        left = [job for job in own if job.seen or not job.late or (job.runner and job.runner.spec)]
        check(not left, TIDY, [job.id for job in left])
        check(not any(folder.glob("*/*/private.json")), SECRETS, folder)

    def _count(self, work):
        self._starts[work] += 1
        check(self._starts[work] == 1 or not self._world.weather.harmless, KEPT, work)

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
        if weather.harmless and job.state is State.ERROR:
            never_answered = not any(each.sent_at for each in view.attempts[job.name])
            check(never_answered and job.verdict.kind == "unreachable", KEPT, said)
        if weather.harmless and job.state is State.CANCELLED:
            check(any(other.state is State.FAILED for other in view.jobs), KEPT, said)

    def _is_foggy(self):
        """Whether the engine may be unable to learn why a job ended."""
        weather = self._world.weather
        return not weather.harmless and ("lost-files" in weather or not self._world.accounts_are_prompt)
