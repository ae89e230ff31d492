"""Tells which failed tests are one failure, and whether a pull request fails in the same way. Pure."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Sequence

from sgate.bot.default_branch.results import JobResult
from sgate.model.default_branch import STEPS, BranchFailure, BrokenTest, FailedJob
from sgate.protocol.testing.similarity import FAILURE_WORDS, accounted_for
from sgate.triage.fingerprints import is_generic, shape

MOST_NEW = 5  # failures from one run
_PARAMETERS = re.compile(r"\[.*|/\d+$", re.DOTALL)
_WORDS = re.compile(r"[^\W\d]+")


def subject(broken: BrokenTest) -> tuple[str, str]:
    """What the jobs of a matrix and the cases of a test share: the test's function, or the failed stage."""
    return ("", _PARAMETERS.sub("", broken.test)) if broken.test != STEPS else (broken.stage, "")


def grouped(new: Sequence[BrokenTest]) -> list[list[BrokenTest]]:
    """One run's newly failed tests, as at most `MOST_NEW` failures.

    Each subject is a failure, since it may have a culprit of its own. Too many are put together by their
    symptom, or else by their stage, or else all in one.
    """
    groups = _joined([[each] for each in new], subject)
    groups = _joined(groups, lambda each: _telling_fingerprint(each) or subject(each))
    for key in (lambda each: (tuple(map(shape, each.symptoms)),), lambda each: each.stage):
        if len(groups) <= MOST_NEW:
            return groups
        if len(fewer := _joined(groups, key)) <= MOST_NEW:
            return fewer
    return [list(new)]


def _joined(groups: list[list[BrokenTest]], key: Callable[[BrokenTest], Hashable]) -> list[list[BrokenTest]]:
    joined: dict[Hashable, list[BrokenTest]] = {}
    for group in groups:
        joined.setdefault(key(group[0]), []).extend(group)
    return list(joined.values())


def _telling_fingerprint(broken: BrokenTest) -> str:
    """The fingerprint of failed steps, unless unrelated failures share it."""
    return "" if broken.test != STEPS or is_generic(broken.fingerprint) else broken.fingerprint


def says_nothing_new(broken: BrokenTest, known: Iterable[BrokenTest]) -> bool:
    """Whether a failed test has only words that the known ones had. Numbers and paths do not count."""
    words: set[str] = set()
    for each in known:
        # Steps with the same main line may end in other words, such as the name of a test that passed.
        is_alike = broken.test == STEPS and each.fingerprint == broken.fingerprint
        if is_alike and (_telling_fingerprint(broken) or _complaints(broken) <= _complaints(each)):
            return True
        words |= _words(each)
    return _words(broken) <= words


def _complaints(broken: BrokenTest) -> int:
    return max((len(FAILURE_WORDS.findall(symptom)) for symptom in broken.symptoms), default=0)


def _words(broken: BrokenTest) -> set[str]:
    return set(_WORDS.findall(shape(" ".join(broken.symptoms))))


def shared_tests(failure: BranchFailure, result: JobResult) -> list[str]:
    """The tests, or `STEPS`, in which a job of a pull request fails just as the default branch does.

    It is strict, since the author will take these for somebody else's fault: numbers count too. A slowdown
    is never shared: a pull request is compared with the branch's tip, which has the branch's own.
    """
    if result.about.slower:
        return []

    def is_alike(known: BrokenTest) -> bool:
        if known.stage != result.about.stage or not (symptom := result.failed.get(known.test)):
            return False
        if accounted_for([symptom], known.symptoms):
            return True
        # A whole job's words change with its count of passed tests. A fingerprint ignores all numbers.
        same_fingerprint = not is_generic(result.fingerprint) and result.fingerprint == known.fingerprint
        return same_fingerprint and _main_line(result.about) in map(_main_line, failure.jobs)

    return list(dict.fromkeys(known.test for known in failure.open_tests if is_alike(known)))


def _main_line(job: FailedJob) -> str:
    return job.verdict.evidence[0].text if job.verdict and job.verdict.evidence else ""
