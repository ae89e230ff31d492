"""Tells which failed test each line of a log is about, so that a verdict does not mix two of them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

from sgate.host.scan.patterns import compiled
from sgate.protocol.log_format import DIAGNOSTICS_TAG, NOTE
from sgate.triage.diagnose.case import Case
from sgate.triage.parse.log import Log
from sgate.triage.parse.test_runs import CTEST_RESULT, LoggedResult

_MESON_COUNT = r" *\d+/\d+ "
# What starts a test's report, with the test's name, and what ends it besides the next such start.
# The reports of Meson, Automake (as the runner marks them) and ctest come first: they hold the others.
_FORMS = (
    (
        rf"{_MESON_COUNT}(\S.*?) +(?:FAIL|ERROR|TIMEOUT|UNEXPECTEDPASS) +[\d.]+s\b",
        rf"{_MESON_COUNT}.* [\d.]+s\b|Summary of Failures:|Ok: +\d",
    ),
    (r"--- output of (.+) ---$", r"--- end of "),
    (rf"{CTEST_RESULT}(\S.*?) \.*\*\*\*", rf" +Start +\d+: |{CTEST_RESULT}|\d+% tests passed"),
    (
        r"_+ (?:ERROR (?:at \w+ of|collecting) |\[doctest\] )?([^\s_].*?|_\w.*?) _+$",
        r"=+ \S.* =+$|-+ generated ",
    ),
    (r"\[ RUN +\] (\S+)", r".*\[ +(?:OK|SKIPPED|FAILED) +\] |\[={10}\] "),
    (r"(?:FAIL|ERROR): (\w+ \([\w.]+\))", r"={70}$|Ran \d+ tests? in "),
    (r"(?:=== (?:RUN|CONT|NAME) +| *--- FAIL: )(\S+)", r"=== | *--- |(?:FAIL|PASS|ok)\b"),
    (r"---- (\S+) stdout ----$", r"failures:$|test result: "),
)
_ANY_START = compiled("|".join(start for start, _ in _FORMS))
_STOPPED = compiled(
    rf"{NOTE}(?:The test (?!process )(.+) (?:timed out after|hung with|ended its process)"
    r"|Stopped during (.+)\.$)"
)
GTEST_FAILURE = compiled(r"(?:\S+:\d+|unknown file): Failure$")
_GTEST_RESULT = compiled(r"\[ +FAILED +\] .*\(\d+ ms\)$")
_GTEST_MARK = compiled(r"\[[ A-Z=-]{10}\] ")
_BRIEF_LINES = 200
_PROCESS_START = compiled(rf"=+ test session starts|{NOTE}started")
_SEPARATORS = compiled(r"(?:\.py)?::|/|\.py$")


class _Report(NamedTuple):
    """The lines that a framework printed about one test, its heading first."""

    name: str
    lines: list[int]


class TestReports:
    """The lines of each failed test: its report, and those that name it, as in a summary."""

    __test__ = False  # for pytest

    def __init__(self, case: Case, failed: Sequence[str]) -> None:
        self._case = case
        self._failed = dict.fromkeys(failed)
        self._tests: dict[int, list[str]] = defaultdict(list)  # by line; with ctest, the outer test first
        self._reports: dict[int, list[int]] = {}
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        if not failed:
            return
        for test in dict.fromkeys([*failed, *case.tests.failures.values()]):
            for ending in _endings(test):
                self._by_ending[ending].append(test)
        self._read_reports()
        for index, name in case.tests.failures.items():
            test = self._full_name(_Report(name, [])) or name
            brief = self._brief_report(index)
            self._add(test, [*brief, index])
            self._reports.update(dict.fromkeys(brief, brief))
        for index, found in case.log.starting(_STOPPED) if case.log.from_sgate else ():
            self._add(found[1] or found[2], self._last_words(index))

    def test_at(self, index: int) -> str | None:
        """The failed test that a line is about."""
        return next((test for test in reversed(self._tests.get(index, ())) if test in self._failed), None)

    def report_at(self, index: int) -> list[int]:
        """The lines of the report that holds this line, its heading first; empty if none does."""
        return self._reports.get(index, [])

    def all_but(self, test: str) -> set[int]:
        """The lines that are not about this test."""
        return {index for index in range(len(self._case.log)) if test not in self._tests.get(index, ())}

    def of_other_tests(self, index: int) -> set[int]:
        """The lines about other tests than this line's. A test and one within it count as the same."""
        own = set(self._tests.get(index, ()))
        return {other for other, tests in self._tests.items() if not (own <= {*tests} or own >= {*tests})}

    def _read_reports(self) -> None:
        log, outcomes = self._case.log, self._case.tests.outcomes
        candidates = [index for index, _ in log.starting(_ANY_START)]
        for start, end in _FORMS:
            matches = ((index, re.match(start, log.texts[index])) for index in candidates)
            names = {index: found[1] for index, found in matches if found}
            headings = Counter((log.lines[index].stream, name) for index, name in names.items())
            for report in _reports(log, names, re.compile(end)):
                first = report.lines[0]
                test = self._full_name(report, headings[log.lines[first].stream, report.name] > 1)
                # A failure whose test the log does not name in full is still no other test's.
                if (test and outcomes[first] is not LoggedResult.PASSED) or self._case.in_failed_test(first):
                    self._add(test or f"{report.name} at {first}", report.lines)
                    self._reports.update(dict.fromkeys(report.lines, report.lines))

    def _add(self, test: str, lines: Sequence[int]) -> None:
        parent = test.partition("/")[0]  # Go's subtests fail their parent too
        for name in (parent, test) if parent in self._failed else (test,):
            for index in lines:
                if name not in self._tests[index]:
                    self._tests[index].append(name)

    def _full_name(self, report: _Report, has_namesakes: bool = False) -> str | None:
        """The failed test that a report is about. pytest's headings lack the file, which its frames give."""
        if report.name in self._failed:
            return report.name
        tests = self._by_ending.get(_dotted(report.name), [])
        tests = [test for test in tests if test in self._failed] or tests
        if len(tests) < 2 and not has_namesakes:
            return next(iter(tests), None)
        for index in report.lines:
            file, is_frame, _ = self._case.log.texts[index].partition(".py:")
            in_file = (test for test in tests if f".{_dotted(file)}." in f".{_dotted(test)}")
            if is_frame and (test := next(in_file, None)):
                return test
        return None

    def _brief_report(self, result: int) -> list[int]:
        """The lines above gtest's result that no `[ RUN ]` starts, as with `--gtest_brief`."""
        log, lines = self._case.log, list[int]()
        if not _GTEST_RESULT.match(log.texts[result]):
            return lines
        for index in range(result - 1, max(-1, result - _BRIEF_LINES), -1):
            if log.omits_between(index, result):
                break
            if log.lines[index].stream == log.lines[result].stream:
                if _GTEST_MARK.match(log.texts[index]):
                    return [] if "RUN" in log.texts[index][:12] else _from_failure(log, lines[::-1])
                lines.append(index)
        return _from_failure(log, lines[::-1])

    def _last_words(self, note: int) -> list[int]:
        """The runner's note on a test that crashed or hung, with what the process printed and its stacks."""
        log, start, end = self._case.log, note, note + 1
        while start and start - 1 not in self._tests and not _PROCESS_START.match(log.texts[start - 1]):
            start -= 1
        while end < len(log) and log.lines[end].tag == DIAGNOSTICS_TAG:
            end += 1
        tags, outcomes = (log.lines[note].tag, DIAGNOSTICS_TAG), self._case.tests.outcomes
        own = (index for index in range(start, end) if log.lines[index].tag in tags)
        return [index for index in own if outcomes[index] is not LoggedResult.PASSED]


def _reports(log: Log, names: dict[int, str], end: re.Pattern[str]) -> list[_Report]:
    """The reports that start at these lines. Each stays within its rank and step."""
    reports: list[_Report] = []
    unfinished: dict[tuple[str, str], _Report] = {}
    for index in range(min(names, default=len(log)), len(log)):
        line = log.lines[index]
        if unfinished and log.omits_between(index - 1, index):
            unfinished.clear()
        if index in names:
            reports.append(_Report(names[index], [index]))
            unfinished[line.stream] = reports[-1]
        elif report := unfinished.get(line.stream):
            if end.match(line.text) or line.text.startswith(NOTE):
                del unfinished[line.stream]
            else:
                report.lines.append(index)
    return reports


def _from_failure(log: Log, lines: list[int]) -> list[int]:
    """The lines from gtest's first failed expectation on. Those before may be of tests that passed."""
    return list(dropwhile(lambda index: not GTEST_FAILURE.match(log.texts[index]), lines))


def _dotted(name: str) -> str:
    """A test's name as JUnit files and pytest's headings spell it: `a/b.py::C::d[x]` is `a.b.C.d[x]`."""
    path, bracket, parameters = name.partition("[")
    return _SEPARATORS.sub(".", path).rstrip(".") + bracket + parameters


def _endings(test: str) -> Iterator[str]:
    """The names by which a heading may call a test: `a.C.d`, `C.d` and `d`."""
    path, bracket, parameters = _dotted(test).partition("[")
    parts = path.split(".")
    return (".".join(parts[start:]) + bracket + parameters for start in range(len(parts)))
