"""Reads probes' trials for the search: which failed as the bad commit does, and which tell nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from sgate.engine.policy.probing.likeness import is_alike, words_lacked
from sgate.model.bisection import CommitProbe
from sgate.model.probing import EndedProbe, ProbeEnd
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.records import STEP_FAILURE, TestResult, TestStatus
from sgate.protocol.testing.tally import without_tally

Results = dict[str, TestResult]  # of one trial, by test
_WORDS_SHOWN = 120
# Any silent test fails so under CTest, Meson or Automake, or in a JUnit file.
_NO_WORDS = ("", "failed", "fail", "fail, exited with code 1")


class _Seen(Enum):
    PASSED = auto()
    FAILED = auto()
    FAILED_OTHERWISE = auto()
    ABSENT = auto()
    NOTHING = auto()


def trials_of(probe: EndedProbe) -> list[Results]:
    by_number: dict[int, Results] = defaultdict(dict)
    for trial in probe.trials:
        by_number[trial.number][trial.outcome.test] = trial.outcome
    return list(by_number.values())


def failures_of(probes: Iterable[EndedProbe]) -> list[TestResult]:
    results = (trial.outcome for probe in probes for trial in probe.trials)
    return [result for result in results if result.status is TestStatus.FAILED]


class Reading:
    """What one job's probes show. Each new probe may change how the earlier ones are read.

    Without `tests`, the job as a whole is judged.
    """

    def __init__(self, commits: Sequence[str], tests: Sequence[str], probes: Sequence[EndedProbe]) -> None:
        self._probes, self._positions = probes, {commit: at for at, commit in enumerate(commits)}
        self._by_commit: dict[str, list[EndedProbe]] = defaultdict(list)
        for probe in probes:
            self._by_commit[probe.order.commit].append(probe)
        self._judged = self._telling(tests, commits[0], commits[-1]) if tests else (PROCESS,)
        self._at_bad: dict[str, dict[str, TestResult]] = defaultdict(dict)  # by test and symptom
        for result in failures_of(self._by_commit[commits[-1]]):
            if result.test in self._judged:
                self._at_bad[result.test][result.symptom] = result
        self._seen = [[self._see(trial) for trial in trials_of(probe)] for probe in probes]
        ran = [(probe.order.commit, set(seen)) for probe, seen in zip(probes, self._seen, strict=True)]
        self._testable = {commit for commit, seen in ran if seen & {_Seen.PASSED, _Seen.FAILED}}
        self._bad = commits[-1]

    @property
    def probes(self) -> tuple[CommitProbe, ...]:
        return tuple(map(self._read, self._probes, self._seen))

    def failures_at(self, commit: str) -> list[TestResult]:
        """The failures of the judged tests at a commit."""
        return [each for each in failures_of(self._by_commit[commit]) if each.test in self._judged]

    def _telling(self, tests: Sequence[str], good: str, bad: str) -> tuple[str, ...]:
        """The tests that tell the ends apart best. An old failure or a flake would hide those."""
        rises = {test: self._rate(test, bad) - self._rate(test, good) for test in tests}
        best = max(rises.values())
        return tuple(test for test in tests if best <= 0 or rises[test] > best / 2)

    def _rate(self, test: str, commit: str) -> float:
        results = (trial.outcome for probe in self._by_commit[commit] for trial in probe.trials)
        statuses = [result.status for result in results if result.test == test]
        return statuses.count(TestStatus.FAILED) / max(len(statuses), 1)

    def _see(self, trial: Results) -> _Seen:
        judged = [trial.get(test, TestResult(test, TestStatus.UNRUN)) for test in self._judged]
        failed = [each for each in judged if each.status is TestStatus.FAILED]
        if any(self._words_lacked(each) is not None for each in failed):
            return _Seen.FAILED
        if failed:
            return _Seen.FAILED_OTHERWISE
        statuses, whole = {each.status for each in judged}, trial.get(PROCESS)
        # A suite that could not be loaded seems to lack its tests.
        is_broken = whole is not None and whole.status is TestStatus.FAILED
        if statuses - {TestStatus.PASSED, TestStatus.ABSENT} or (is_broken and TestStatus.ABSENT in statuses):
            return _Seen.NOTHING
        if TestStatus.PASSED in statuses:
            return _Seen.PASSED
        # One that was renamed since fails under its old name.
        others = (each for each in trial.values() if each.status is TestStatus.FAILED)
        others = (each for each in others if each.symptom.casefold() not in _NO_WORDS)
        return _Seen.FAILED if any(map(self._fails_alike, others)) else _Seen.ABSENT

    def _words_lacked(self, result: TestResult) -> int | None:
        """Of the most alike of the test's failures at the bad commit. None if all are of another sort."""
        counts = (words_lacked(result, each) for each in self._at_bad.get(result.test, {}).values())
        return min((count for count in counts if count is not None), default=None if self._at_bad else 0)

    def _fails_alike(self, result: TestResult) -> bool:
        """Whether a failure is like that of any judged test at the bad commit."""
        return any(is_alike(result, each) for own in self._at_bad.values() for each in own.values())

    def _read(self, probe: EndedProbe, seen: list[_Seen]) -> CommitProbe:
        order, trials = probe.order, trials_of(probe)
        passed, failed = seen.count(_Seen.PASSED), seen.count(_Seen.FAILED)
        if order.commit in self._testable:  # a race may fail in several ways
            failed += seen.count(_Seen.FAILED_OTHERWISE)
        lacked = map(self._words_lacked, self.failures_at(order.commit))
        note = why = ""
        if probe.end is ProbeEnd.NO_JOB or (_Seen.ABSENT in seen and not passed + failed):
            what = "job" if probe.end is ProbeEnd.NO_JOB else "test"
            # What an older commit had is only left out here, and might fail if it ran.
            position = self._positions[order.commit]
            if order.commit == self._bad or any(self._positions[each] < position for each in self._testable):
                why = f"it has no such {what}"
            else:
                note = f"has no such {what} yet"
        elif not passed + failed:
            why = probe.why or (self._why_untestable(trials[0]) if trials else "no trial ran")
        return CommitProbe(
            order.commit,
            order.job,
            probe.nodes,
            on_peer=bool(order.peer_of),
            passed=passed,
            failed=failed,
            passed_over=why,
            note=note,
            seconds=probe.seconds,
            build_s=probe.build_s,
            words_lacked=min((count for count in lacked if count is not None), default=0),
        )

    def _why_untestable(self, trial: Results) -> str:
        judged = [trial[test] for test in self._judged if test in trial]
        if failed := next((each for each in judged if each.status is TestStatus.FAILED), None):
            return f"it fails in another way ({shortened(failed.symptom)})"
        if (whole := trial.get(PROCESS)) and whole.status is TestStatus.FAILED:
            what = "its steps fail" if whole.kind == STEP_FAILURE else "its tests do not run"
            return f"{what} ({shortened(whole.symptom)})"
        statuses = {each.status for each in judged}
        if TestStatus.WAIVED in statuses:
            return "the test is waived or not listed"
        return "the test is skipped" if TestStatus.SKIPPED in statuses else "the test did not run"


def shortened(text: str) -> str:
    line = " ".join(without_tally(text).split()).rstrip(".")
    return line if len(line) <= _WORDS_SHOWN else f"{line[:_WORDS_SHOWN]} ..."
