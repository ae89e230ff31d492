"""Ended runs that a test writes by hand, and a default branch that takes them."""

from collections import namedtuple

from sgate.bot.default_branch.history import BranchRun, advance, without_known
from sgate.bot.default_branch.results import job_results
from sgate.model import run as runs
from sgate.model.default_branch import BranchHistory, BranchPipeline, BranchPoint
from sgate.model.job import Job
from sgate.model.revision import Snapshot
from sgate.model.run import Attempt, JobRun, Run, RunView, State
from sgate.model.verdict import Category, Confidence, Evidence, Verdict
from sgate.protocol.result import Cause, Failure, Result
from sgate.protocol.testing import records
from sgate.protocol.work import Work

Ended = namedtuple("Ended", "job attempts statuses")


def ended(name, state, work=None, **fields):
    """Its stage is the name up to a dash."""
    return Ended(JobRun(Job(name, name.partition("-")[0], work or Work()), "test", state, **fields), (), {})


def _failed(name, verdict, result, work=None, **fields):
    attempt = Attempt(
        name, 1, 0, job_id="7", nodes=("n1",), state=State.FAILED, verdict=verdict, result=result
    )
    return ended(name, State.FAILED, work, verdict=verdict, **fields)._replace(attempts=(attempt,))


def steps(name, symptom=None, category=Category.CODE, fingerprint="generic-0"):
    """A job without `tests`. It fails if it has a symptom, whose main line ends at `;`."""
    if symptom is None:
        return ended(name, State.PASSED)
    verdict = Verdict(
        category,
        "exit",
        Confidence.LOW,
        symptom,
        (Evidence(3, symptom.partition(";")[0]),),
        fingerprint=fingerprint,
    )
    return _failed(name, verdict, Result("", Failure(Cause.EXIT, "run", "It failed.", symptom=symptom)))


def suite(name, failed=(), others=(), fault=None, waives=None):
    """A job with `tests`, of which one more has passed. `failed` has symptoms, and `others` statuses."""
    work = Work(tests=records.TestSettings("pytest", "", waives=waives))
    statuses = {"ok.py::test_ok": "passed", **dict(others), **dict.fromkeys(failed, "failed")}
    unrun = list(statuses.values()).count("unrun")
    tests = runs.TestSummary(passed=1, unrun=unrun, failed=tuple(failed), symptoms=dict(failed))
    if not failed:
        return ended(name, State.PASSED, work, tests=tests)._replace(statuses=statuses)
    verdict = Verdict(
        Category.CODE, "test", Confidence.HIGH, f"{tests.failed[0]} failed.", failed_tests=tests.failed
    )
    report = records.TestReport(failed=tests.failed, fault=fault)
    result = Result("", Failure(Cause.TESTS, "tests", "Tests failed."), tests=report)
    return _failed(name, verdict, result, work, tests=tests)._replace(statuses=statuses)


def view_of(*jobs, number=1, subdir=""):
    run = Run("demo", "sgate.yml", Snapshot("", "", "", subdir=subdir), 0, number, state=State.FAILED)
    return RunView(run, tuple(each.job for each in jobs), {each.job.name: each.attempts for each in jobs})


class Branch:
    """The bot first saw it at `c0`. Run N tests `cN`."""

    def __init__(self, subdir=""):
        self.history, self.failures, self._runs, self._subdir = BranchHistory("history"), {}, 0, subdir

    def run(self, *jobs, order=None, commit=None, pinned=(), others=()):
        """Returns the failures that are open afterwards."""
        self._runs += 1
        order = order or self._runs
        statuses = {each.job.name: each.statuses for each in jobs}
        results = job_results(view_of(*jobs, number=order, subdir=self._subdir), statuses.get)
        point = BranchPoint(commit or f"c{order}", order, order)
        run = BranchRun(BranchPipeline("main", "sgate.yml"), point, results, "c0")
        known = [self.failures[key] for key in self.history.failures]
        self.history, after = advance(self.history, known, without_known(run, others), pinned)
        self.failures |= {each.key: each for each in after}
        return [each for each in after if each.is_open]
