"""Reads test frameworks' output: which lines a test printed, whether it passed, and which failed."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import pairwise

from sgate.host.scan.patterns import any_of, compiled
from sgate.triage.parse.log import Log


class LoggedResult(Enum):
    """The result of the test that printed a line, as far as the log shows it."""

    PASSED = "passed"
    FAILED = "failed"  # or never finished
    UNKNOWN = "untold"  # some test of a run that failed, but the log does not say which


@dataclass(frozen=True)
class _Section:
    """How to know a stretch of a test framework's output, and its result, by its first and last lines."""

    opens: str
    passes: str | None
    closes: str  # without having passed
    otherwise: LoggedResult = LoggedResult.FAILED


_PYTEST_TOTAL = r"=* ?(?:\d+ \w+(?:, )?)+ in [\d.]+ ?s"
_PYTEST_PASSED = rf"(?!.*\b\d+ (?:failed|errors?)\b)(?=.*\d passed){_PYTEST_TOTAL}"
_RAN_NOTHING = compiled(r"=* ?no tests ran in ")
_PYTEST_FINE = r"(?:PASSED|SKIPPED|XFAIL|XPASS)\b"
CTEST_RESULT = r" *\d+/\d+ +Test +#\d+: "
_CTEST_FAILED = rf"{CTEST_RESULT}(\S+) \.*\*\*\*(?!Skipped|Not Run \(Disabled)"

# Whole runs first: the single tests within them then say more.
_SECTIONS = (
    _Section(r"=+ test session starts =+", _PYTEST_PASSED, _PYTEST_TOTAL, LoggedResult.UNKNOWN),
    _Section(r"=+ (?:FAILURES|ERRORS) =+", None, _PYTEST_TOTAL),
    _Section(r"=+ (?:PASSES|XFAILURES|warnings summary).* =+", r"=+ [\w ]+.* =+$", _PYTEST_TOTAL),
    _Section(
        rf"\S+\.py::(?!.* (?:{_PYTEST_FINE}|FAILED|ERROR))",
        rf"{_PYTEST_FINE}|.*{_PYTEST_FINE} *(?:\[ *\d+%\])?$",
        r"FAILED|ERROR +\[|=+ ",
    ),
    _Section(r"\[ RUN +\] ", r".*\[ +(?:OK|SKIPPED) +\] ", r".*\[ +FAILED +\] "),
    _Section(r"=== (?:RUN|CONT|NAME) ", r" *--- (?:PASS|SKIP): ", r" *--- FAIL: |FAIL\b"),
    _Section(r" *--- FAIL: ", None, r"FAIL\b|=== | *--- "),
    _Section(r" +Start +\d+: ", rf"{CTEST_RESULT}.* Passed ", r"\d+% tests passed"),
    # With -j, a failed test's output comes while others are running, which may pass.
    _Section(_CTEST_FAILED, None, rf" +Start +\d+: |{CTEST_RESULT}|\d+% tests passed"),
    # The runner's marks around an Automake test.
    _Section(r"--- output of .+ ---$", r"--- end of .+: (?:PASS|SKIP|XFAIL) ---$", r"--- end of "),
    _Section(r"test\w* \([\w.]+\) \.\.\.(?! (?:ok|skipped|FAIL|ERROR)\b)", r"ok$", r"FAIL$|ERROR$|-{70}"),
    _Section(r"(?:FAIL|ERROR): \w+ \([\w.]+\)", None, r"Ran \d+ tests? in "),
    _Section(r"running \d+ tests?$", r"test result: ok\.", r"test result: FAILED"),
    _Section(
        r"(?:\[INFO\] )?Running (?:\w+\.)+[A-Z]\w*[a-z]\w*$",
        r".*Tests run: \d+, Failures: 0, Errors: 0",
        r".*Tests run: ",
    ),
    _Section(
        r"(?:\[ERROR\] )?\S+ +(?:-- )?Time elapsed: .*<<< ", None, r"\[(?:INFO|ERROR)\]|Running |Results"
    ),
    _Section(r" *FAIL +\S+\.[jt]sx?\b", None, r"Tests: +\d| *PASS "),
    _Section(
        r" *\d+ failing$|Failures:$|There (?:was|were) \d+ (?:failure|error)s?:",
        None,
        r"npm |Finished in |Tests: ",
    ),
)
_OPENS_ANY = any_of(*(section.opens for section in _SECTIONS))
_PASSED_TEST = compiled(
    rf"\S+::.* {_PYTEST_FINE}|(?:\[gw\d+\] (?:\[ *\d+%\] )?)?{_PYTEST_FINE}|\[ +(?:OK|PASSED|SKIPPED) +\]"
    rf"| *(?:--- )?(?:PASS|SKIP)\b| *ok\b| *[✓✔√] |{CTEST_RESULT}.* Passed "
    r"|not ok .*# (?:TODO|SKIP)"
)
_PASSED_TEST_ENDS = (" ... ok", "....Passed", ".... Passed")
_FAILED_TEST = compiled(
    r"(?:\[gw\d+\] (?:\[ *\d+%\] )?)?(?:FAILED|ERROR) (\S+\.py(?:::[^\s\[]+(?:\[.*?\](?= - |$))?)?)(?: - |$)"
    r"|(\S+\.py::.+?) (?:FAILED|ERROR)\b"
    r"|\[ +FAILED +\] ([\w/]+\.[\w/.]+)"
    rf"|{_CTEST_FAILED}"
    r"|\s+\d+ - (\S+) \((?:Failed|Timeout|SEGFAULT|Subprocess \w+|ILLEGAL|OTHER_FAULT|Child aborted)\)"
    r"| *--- FAIL: (\S+)|test (\S+) \.\.\. FAILED|(?:FAIL|ERROR): (\w+ \([\w.]+\))"
)
_NEXT_TEST = compiled(
    rf"_+ \S*[^\s_].* _+$|\[ RUN +\] |=== RUN |(?:FAIL|ERROR): \w+ \(|{CTEST_RESULT}|=+ short test summary"
    r"|(?:FAILED|ERROR) \S+\.py::"
)
_ONE_LINE_REPORT = compiled(r"\S+\.py:\d+: (?:[\w.]+(?:Error|Exception): |assert )")  # pytest's --tb=line
_BOUNDS_A_TRY = compiled(
    r"Running \S+ \d+/\d+ \.\.\. |FAILED CONSISTENTLY"
    r"|Test (?:failed consistently|(?P<passed>succee+ded in new))"
)
_RUNNING_TEST = compiled(r"\[ RUN +\] (\S+)|(\S+\.py::\S+)")


class TestRuns:
    """The tests in a log: each line's result (`outcomes`), and failed tests' names by line (`failures`)."""

    __test__ = False  # for pytest

    def __init__(self, log: Log) -> None:
        self._log = log
        self.outcomes: list[LoggedResult | None] = [None] * len(log)
        self._unfinished: list[range] = []
        openings = [index for index, _ in log.starting(_OPENS_ANY)]
        for section in _SECTIONS if openings else ():
            self._read(
                section, [index for index in openings if compiled(section.opens).match(log.texts[index])]
            )
        for index, text in enumerate(log.texts):
            if text.endswith(_PASSED_TEST_ENDS):
                self.outcomes[index] = LoggedResult.PASSED
        for index, _ in log.starting(_PASSED_TEST):
            self.outcomes[index] = LoggedResult.PASSED
        self._pass_reruns()
        self.failures = {
            index: found[found.lastindex or 0]
            for index, found in log.starting(_FAILED_TEST)
            if self.outcomes[index] is not LoggedResult.PASSED
        }

    def number_at(self, index: int) -> int:
        """A number that the lines of one test's output or report share, and that grows from test to test."""
        return bisect_right(self._starts, index)

    @cached_property
    def _starts(self) -> list[int]:
        ends = self._log.starting(_ONE_LINE_REPORT)
        return sorted(
            {index for index, _ in self._log.starting(_NEXT_TEST)} | {index + 1 for index, _ in ends}
        )

    @property
    def cut_off(self) -> bool:
        """Whether the log ends within a test or a run of tests."""
        return any(span.stop == len(self._log) for span in self._unfinished)

    def unfinished_test(self, index: int) -> str | None:
        """The test that was running at this line and never ended, as when it crashed or hung."""
        for span in reversed(self._unfinished):
            if index in span and (found := _RUNNING_TEST.match(self._log.texts[span.start])):
                return found[1] or found[2]
        return None

    def _pass_reruns(self) -> None:
        """Count a test as passed if PyTorch's run_test.py says that it did in a new process."""
        for (start, _), (stop, found) in pairwise(self._log.starting(_BOUNDS_A_TRY)):
            if found["passed"] and not self._log.omits_between(start, stop):
                self.outcomes[start + 1 : stop] = [LoggedResult.PASSED] * (stop - start - 1)

    def _read(self, section: _Section, opened_at: list[int]) -> None:
        openings: dict[tuple[str, str], list[int]] = {}
        for index in opened_at:
            openings.setdefault(self._log.lines[index].stream, []).append(index)
        for starts in openings.values():
            for start, stop in zip(starts, [*starts[1:], len(self._log)], strict=True):
                self._read_one(section, range(start, stop))

    def _read_one(self, section: _Section, span: range) -> None:
        lines = self._log.lines
        own, outcome = [span.start], section.otherwise
        for index in span[1:]:
            if self._log.omits_between(index - 1, index):
                # It may have passed in the part that is left out.
                outcome = LoggedResult.UNKNOWN if section.passes else outcome
                break
            if not lines[index].may_continue(lines[span.start]):
                continue
            own.append(index)
            if section.passes and compiled(section.passes).match(lines[index].text):
                outcome = LoggedResult.PASSED
                break
            if section.otherwise is LoggedResult.UNKNOWN and _RAN_NOTHING.match(lines[index].text):
                return
            if compiled(section.closes).match(lines[index].text):
                break
        else:
            self._unfinished.append(span)
        for index in own:
            self.outcomes[index] = outcome
