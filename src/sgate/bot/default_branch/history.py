"""Decides from an ended run of the default branch which failures begin, last, come back or end. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from sgate.bot.default_branch.results import JobResult
from sgate.bot.default_branch.sameness import grouped, says_nothing_new, subject
from sgate.model.default_branch import (
    SLOWER_THAN_BASE,
    STEPS,
    BranchFailure,
    BranchHistory,
    BranchPipeline,
    BranchPoint,
    BrokenTest,
    FailedJob,
    GoodEnd,
    Standing,
)
from sgate.triage.fingerprints import fingerprint

MOST_OPEN = 20  # failures of one history. Further tests join the newest
MOST_OF_STEPS = 3  # open failures of one job's steps, whose words may differ from run to run
_MOST_ENDED = 30  # that are remembered, in case they come back
_MOST_SYMPTOMS = 3


@dataclass(frozen=True)
class BranchRun:
    """An ended run of one pipeline on the default branch."""

    pipeline: BranchPipeline
    point: BranchPoint
    jobs: Mapping[str, JobResult]
    first_head: str = ""  # the head that the bot saw first, and did not run
    error: str = ""  # why the pipeline could not start


def history_key(pipeline: BranchPipeline) -> str:
    """Runs share a history if they have the same parameters, be they post-merge or scheduled."""
    return fingerprint(pipeline.path, *(f"{name}={value}" for name, value in sorted(pipeline.params.items())))


def start_key(pipeline: BranchPipeline) -> str:
    """The key of the history of whether a pipeline starts at all. That may depend on the schedule's jobs."""
    return "start-" + fingerprint(pipeline.path, pipeline.schedule or "")


def without_known(run: BranchRun, failures: Sequence[BranchFailure]) -> BranchRun:
    """The run, less what fails in it just as in these failures of another history.

    A broken branch fails with a schedule's parameters too, and that is no second failure.
    """
    known: dict[tuple[str, str], list[BrokenTest]] = {}
    for each in (each for failure in failures for each in failure.tests):
        if each.standing.is_open or each.seen.order > run.point.order:
            known.setdefault((each.job, each.test), []).append(each)

    def is_known(broken: BrokenTest) -> bool:
        return any(says_nothing_new(broken, [each]) for each in known.get((broken.job, broken.test), ()))

    jobs = dict(run.jobs)
    for name, result in run.jobs.items():
        new = {each.test: result.failed[each.test] for each in result.broken(run.point) if not is_known(each)}
        if new != result.failed:
            jobs[name] = replace(result, failed=new, is_complete=False)
    return replace(run, jobs=jobs)


def advance(
    history: BranchHistory, failures: Sequence[BranchFailure], run: BranchRun, pinned: Sequence[str] = ()
) -> tuple[BranchHistory, list[BranchFailure]]:
    """The history and its failures after a run, which may be older than others that they know of.

    `pinned` are the keys of the failures that a pass of the failing commit itself must not end, since that
    commit is blamed or still suspected.
    """
    newest = history.newest or BranchPoint(run.first_head)
    # A job that the history lacks was not there at its newest commit.
    good_ends = {name: history.good_ends.get(name, GoodEnd(newest.commit, newest.order)) for name in run.jobs}
    book = _FailureBook(history, failures, run, good_ends)
    book.enter_failed()
    after = [_with_passes(each, run, each.key in pinned) for each in book.failures.values()]
    for name, result in run.jobs.items():
        if result.is_complete and good_ends[name].order < run.point.order:
            good_ends[name] = GoodEnd(run.point.commit, run.point.order, has_passed=True)
    is_newest = newest.order < run.point.order
    forgotten = [each.key for each in _latest_last(after) if not each.is_open][:-_MOST_ENDED]
    history = replace(
        history,
        newest=run.point if is_newest else history.newest,
        good_ends=good_ends if is_newest else history.good_ends | good_ends,
        failures=tuple(each.key for each in after if each.key not in forgotten),
    )
    return history, after


def _latest_last(failures: Sequence[BranchFailure]) -> list[BranchFailure]:
    return sorted(failures, key=lambda each: each.last.order)


class _FailureBook:
    """Enters one run's failed tests: each under a failure that is open, that comes back, or that is new."""

    def __init__(
        self,
        history: BranchHistory,
        failures: Sequence[BranchFailure],
        run: BranchRun,
        good_ends: Mapping[str, GoodEnd],
    ) -> None:
        self._history, self._run, self._good_ends = history, run, good_ends
        self.failures = {each.key: each for each in failures}
        self._by_name: dict[tuple[str, str], list[tuple[str, BrokenTest]]] = {}  # with the failure's key
        self._by_subject: dict[tuple[str, str], dict[str, BrokenTest]] = {}  # one of each failure
        for failure in _latest_last(failures):
            for known in failure.tests:
                self._by_name.setdefault((known.job, known.test), []).append((failure.key, known))
                self._by_subject.setdefault(subject(known), {})[failure.key] = known
        self._open = [each.key for each in failures if each.is_open]
        self._red_steps = {  # the jobs that were last seen to fail as a whole
            job.name: each.last
            for each in failures
            for job in each.jobs
            if not job.names_tests and any(known.job == job.name for known in each.open_tests)
        }

    def enter_failed(self) -> None:
        placed: dict[str | None, list[BrokenTest]] = {}
        for broken in self._failed():
            placed.setdefault(self._lasting(broken) or self._spreading(broken), []).append(broken)
        new = placed.pop(None, [])
        for key, tests in placed.items():
            assert key
            self._add(key, tests)
        for group in grouped(new):
            if len(self._open) >= MOST_OPEN:
                self._add(self._open[-1], group)
            else:
                self._begin(group)

    def _failed(self) -> Iterator[BrokenTest]:
        """The failed tests, less those of which a later commit has told already."""
        point = self._run.point
        for name, result in self._run.jobs.items():
            if self._good_ends[name].order > point.order:
                continue
            for broken in result.broken(point):
                named = self._by_name.get((name, broken.test), ())
                if all(known.seen.order <= point.order for _, known in named):
                    yield broken

    def _lasting(self, broken: BrokenTest) -> str | None:
        """The open failure that has this test of this job.

        A test that stays red is one failure whatever it says. Steps can fail in several ways at once, and
        only their words tell these apart.
        """
        named = self._by_name.get((broken.job, broken.test), ())
        known = {key: each for key, each in named if each.standing.is_open}
        if not known:
            return None
        if alike := [key for key, each in known.items() if says_nothing_new(broken, [each])]:
            return alike[0]
        is_new = broken.test == STEPS and not says_nothing_new(broken, known.values())
        return None if is_new and len(known) < MOST_OF_STEPS else list(known)[-1]

    def _spreading(self, broken: BrokenTest) -> str | None:
        """The open failure of the same test in another job or case.

        The words must agree, unless this job has not run since that failure began, as after fail-fast.
        """
        for key, known in self._by_subject.get(subject(broken), {}).items():
            failure = self.failures[key]
            if key in self._open:
                is_newcomer = all(job.name != broken.job for job in failure.jobs)
                was_unseen = is_newcomer and self._good_ends[broken.job].order < failure.first.order
                if was_unseen or says_nothing_new(broken, [known]):
                    return key
        return None

    def _begin(self, group: list[BrokenTest]) -> None:
        """Open a failure. One that had ended with this test and these words comes back, with its issue."""
        run, history, lead = self._run, self._history, group[0]
        key = "failure-" + fingerprint(history.key, str(run.point), lead.job, lead.test)
        failure = BranchFailure(key, run.pipeline, run.point, (), (), run.error)
        for old_key, known in self._by_subject.get(subject(lead), {}).items():
            if old_key not in self._open and says_nothing_new(lead, [known]):
                old = self.failures[old_key]
                failure = replace(failure, key=old_key, episode=old.episode + 1, shown_phase=old.shown_phase)
                failure = replace(failure, issue=old.issue, issue_url=old.issue_url)
        self.failures[failure.key] = failure
        self._open.append(failure.key)
        self._add(failure.key, group)

    def _add(self, key: str, failed: list[BrokenTest]) -> None:
        failure = self.failures[key]
        tests = {(each.job, each.test): each for each in failure.tests}
        jobs = {job.name: job for job in failure.jobs}
        for broken in failed:
            earlier = tests.get((broken.job, broken.test))
            symptoms = dict.fromkeys((*broken.symptoms, *(earlier.symptoms if earlier else ())))
            tests[broken.job, broken.test] = replace(broken, symptoms=tuple(symptoms)[:_MOST_SYMPTOMS])
            if broken.job not in jobs:
                jobs[broken.job] = self._about(broken.job)
        pipeline = replace(failure.pipeline, branch=self._run.pipeline.branch)  # it may have been renamed
        failure = replace(failure, pipeline=pipeline, error=self._run.error or failure.error)
        self.failures[key] = replace(failure, tests=tuple(tests.values()), jobs=tuple(jobs.values()))

    def _about(self, job: str) -> FailedJob:
        about, good_end = self._run.jobs[job].about, self._good_ends[job]
        if about.slower and good_end.commit != self._run.point.commit:  # its base may never have been run
            good_end = replace(about.good_end, order=good_end.order)
        elif not about.names_tests and job in self._red_steps:
            seen = self._red_steps[job]
            good_end = GoodEnd(seen.commit, seen.order, was_red=True)
        return replace(about, good_end=good_end)


def _with_passes(failure: BranchFailure, run: BranchRun, is_pinned: bool) -> BranchFailure:
    """The failure with the new standing of each open test that did not fail in this run."""

    def updated(broken: BrokenTest) -> BrokenTest:
        if not broken.standing.is_open or broken.seen.order >= run.point.order:
            return broken
        if is_pinned and broken.seen.commit == run.point.commit:
            return broken
        if result := run.jobs.get(broken.job):
            standing = None if broken.test in result.failed else result.standing_of(broken.test)
            if standing and _is_accepted(failure, broken, result):
                standing = Standing.ACCEPTED
        else:
            standing = Standing.REMOVED
        return replace(broken, standing=standing, seen=run.point) if standing else broken

    return replace(failure, tests=tuple(map(updated, failure.tests)))


def _is_accepted(failure: BranchFailure, broken: BrokenTest, result: JobResult) -> bool:
    """Whether a slowdown has ended only because a later commit than its base has accepted it."""
    bases = [job.good_end.commit for job in failure.jobs if job.name == broken.job]
    return SLOWER_THAN_BASE in broken.symptoms and result.accepted_by not in (None, *bases)
