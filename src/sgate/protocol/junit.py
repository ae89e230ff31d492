"""Reads and writes JUnit XML, for the runner, `sgate triage` and the reports alike."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from sgate.protocol.files import write_atomically
from sgate.protocol.junit_stream import JunitStream
from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.protocol.testing.tally import without_tally

if TYPE_CHECKING:
    from sgate.protocol.testing.merge import MergedResults

# CTest counts these as failures, but writes them as skips.
_COULD_NOT_RUN = ("Unable to find executable", "Required Files Missing", "Fixture dependency failed")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_COUNTS = {"tests": "", "failures": "/failure", "errors": "/error", "skipped": "/skipped"}
_TAGS = {"failed": "failure", "unrun": "error", "skipped": "skipped", "waived": "skipped"}


def read_results(
    path: Path, shown_as: str, test_name: Callable[[str, str], str], stream: JunitStream | None = None
) -> Iterator[TestResult]:
    """Yield the result of each test in a report. `test_name` joins a case's class name and name.

    If no test failed but a suite did, as in its set-up, the last result is that suite's failure; a suite
    without a name is called `shown_as`. Reports that share a `stream` share its limits. Raises `InvalidXml`,
    `NotJunit`, `TooLarge` or `OSError`, perhaps after results.
    """
    failed_suite, any_failed = None, False
    with open(path, "rb") as file:
        for element in (stream or JunitStream()).elements(file, os.fstat(file.fileno()).st_size):
            if element.tag == "testcase":
                result = _result(element, test_name(element.get("classname", ""), element.get("name", "")))
                any_failed |= result.status is TestStatus.FAILED
                yield result
            elif _failure(element) is not None or _number(element, "failures") or _number(element, "errors"):
                failed_suite = failed_suite or element.get("name") or shown_as  # the innermost ends first
    if failed_suite and not any_failed:
        yield TestResult(failed_suite, TestStatus.FAILED, message="The suite reports a failure.", kind="test")


def read_cases(file: BinaryIO) -> list[Element]:
    """The `<testcase>` elements of a report that sgate wrote, to copy into another. Raises `ValueError`."""
    return [element for element in JunitStream().elements(file) if element.tag == "testcase"]


def write_junit(job: Path, merged: MergedResults, excused: Mapping[str, str] | None = None) -> Path:
    """Write a job's merged results to `junit.xml` in its folder, and return that path.

    `excused` gives the reason for each failed test that experiments cleared.
    """
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=_text(job.name))
    results = [result for result in merged.outcomes + merged.faults if result.is_test]
    suite.extend([_case_of(result, (excused or {}).get(result.test)) for result in results])
    set_totals(suite, sum(result.seconds for result in results))
    path = job / "junit.xml"
    write_atomically(path, ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
    return path


def make_case(
    classname: str, name: str, seconds: float | None, tag: str | None = None, text: str = "", **details: str
) -> Element:
    """Make a `<testcase>`. With `tag`, such as "failure", it has a child with that text and those attributes.

    Characters that XML forbids become U+FFFD.
    """
    time = {} if seconds is None else {"time": f"{seconds:.3f}"}
    case = Element("testcase", {"classname": _text(classname), "name": _text(name), **time})
    if tag:
        SubElement(case, tag, {key: _text(value) for key, value in details.items()}).text = _text(text)
    return case


def set_totals(suite: Element, seconds: float) -> None:
    """Give a `<testsuite>` or `<testsuites>` its time, and the counts of the cases below it."""
    for name, path in _COUNTS.items():
        suite.set(name, str(len(suite.findall(f".//testcase{path}"))))
    suite.set("time", f"{seconds:.3f}")


def _result(case: Element, test: str) -> TestResult:
    seconds, failure, skip = _number(case, "time"), _failure(case), case.find("skipped")
    if skip is not None and skip.get("message") in _COULD_NOT_RUN:
        failure = skip
    if failure is not None or case.get("status") in ("fail", "failed"):
        title, text = ("", "") if failure is None else (failure.get("message", ""), failure.text or "")
        location = f"{case.get('file')}:{case.get('line')}" if case.get("file") and case.get("line") else None
        return TestResult(test, TestStatus.FAILED, seconds, text or title, "test", title or text, location)
    if skip is not None or {case.get("status"), case.get("result")} & {"notrun", "disabled", "skipped"}:
        reason = "" if skip is None else skip.get("message") or skip.text or ""
        return TestResult(test, TestStatus.SKIPPED, seconds, reason)
    return TestResult(test, TestStatus.PASSED, seconds)


def _failure(element: Element) -> Element | None:
    return next((child for child in element if child.tag in ("failure", "error")), None)


def _number(element: Element, attribute: str) -> float:
    """An attribute as a positive, finite number; 0 if it is anything else."""
    try:
        number = float(element.get(attribute, "0").replace(",", ""))
    except ValueError:
        return 0
    return number if 0 < number < float("inf") else 0


def _case_of(result: TestResult, excuse: str | None) -> Element:
    head, status = (*_split_name(result.test), result.seconds), result.status.value
    if excuse is not None:
        return make_case(*head, "flakyFailure", result.message, message=excuse)
    if result.status is TestStatus.REUSED:
        return make_case(*head, "system-out", "Passed in an earlier run on the same source.")
    title = without_tally(result.signature) or result.message.partition("\n")[0] or status
    return make_case(*head, _TAGS.get(status), result.message, type=result.kind or status, message=title)


def _split_name(test: str) -> tuple[str, str]:
    """The class name and name that the test's own framework would write."""
    plain, bracket, parameters = test.partition("[")
    file, *inner = plain.split("::")
    if inner or file.endswith(".py"):
        *outer, name = file.removesuffix(".py").replace("/", "."), *inner
        return ".".join(outer), name + bracket + parameters
    suite, dot, name = test.partition(".")
    return (suite, name) if dot else (test, test)


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
