"""Chooses what a bisection for a failure tries, and between which commits."""

from __future__ import annotations

from sgate.model.bisection import Bisection, BrokenJob
from sgate.model.default_branch import BranchFailure, GoodEnd
from sgate.model.errors import InputError
from sgate.source.git import Repository

BLIND_COMMITS = 64  # how far back a bisection starts if no good end is known
MOST_TESTS = 20
_MOST_JOBS = 3


def to_bisect(failure: BranchFailure) -> tuple[GoodEnd, tuple[BrokenJob, ...]]:
    """The newest good end among the jobs that still have a part in a failure, and the jobs that share it."""
    tests: dict[str, list[str]] = {}
    for each in failure.open_tests:
        tests.setdefault(each.job, []).append(each.test)
    jobs = [job for job in failure.jobs if job.name in tests]
    good_ends = (job.good_end for job in jobs)
    good_end = max(good_ends, key=lambda end: (not end.was_red, end.order), default=GoodEnd())
    broken = [
        BrokenJob(job.name, tuple(tests[job.name][:MOST_TESTS]) if job.names_tests else job.slower, job.nodes)
        for job in jobs
        if job.good_end == good_end
    ]
    return good_end, tuple(broken[:_MOST_JOBS])


def is_mended(failure: BranchFailure, bisection: Bisection) -> bool:
    """Whether all that the culprit was shown to break has recovered, so that the rest has another cause."""
    if not (result := bisection.result) or not result.culprit:
        return False
    in_job = [each for each in failure.tests if each.job == result.job]
    shown = [each for each in in_job if each.test in result.tests] or in_job
    return not any(each.standing.is_open for each in shown)


def good_commit(repository: Repository, good_end: GoodEnd, bad: str) -> tuple[str, bool]:
    """The commit to start from, on the first parents of `bad`, and whether it was chosen blindly.

    If a force-push or a merge has taken the good end off that line, it is where the two part. Raises
    InputError if there is nothing to search.
    """
    if good_end.was_red:
        raise InputError(
            f"The job failed already at {good_end.commit[:10]}, in another way, and only `tests` or `junit` "
            f"let a bisection tell failures apart. This one came with a later commit, up to {bad[:10]}."
        )
    if good_end.commit == bad and good_end.has_passed:
        raise InputError(
            "This same commit has passed before, so no commit is to blame. Either the failure is flaky, or "
            "the environment has changed."
        )
    if good_end.commit and repository.commit_of(good_end.commit):
        since = repository.git("rev-list", "--first-parent", bad, f"^{good_end.commit}", "--").split()
        if since and (parent := repository.commit_of(f"{since[-1]}^")):
            return parent, False
    line = repository.git("rev-list", "--first-parent", f"--max-count={BLIND_COMMITS + 1}", bad, "--").split()
    if len(line) < 2:
        raise InputError(f"{bad[:10]} is the branch's first commit, so there is nothing to search.")
    return line[-1], True


def may_blame(bisection: Bisection, is_blind: bool) -> bool:
    """Whether a bisection's culprit may be blamed.

    A blind search of a failure that the environment causes ends at the commit that once added the test. So
    there the test must have passed a trial.
    """
    result = bisection.result
    probes = (probe for probe in bisection.probes if result and probe.job == result.job)
    return bool(result and result.culprit) and (not is_blind or any(probe.passed for probe in probes))


def is_update_of(head: str, culprit: str, bisection: Bisection) -> bool:
    """Whether the culprit is a merge into the pull request with this head, which was then fast-forwarded.

    Such a merge brings other people's commits, so the pull request may have no part in the failure.
    """
    return culprit in bisection.merges and head in bisection.commits[bisection.commits.index(culprit) :]
