"""A job's merged results as one JUnit file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from sgate.protocol.files import write_atomically
from sgate.protocol.testing.merge import Merged
from sgate.protocol.testing.records import TestResult, TestStatus

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_TAGS = {
    TestStatus.FAILED: "failure",
    TestStatus.UNRUN: "error",
    TestStatus.SKIPPED: "skipped",
    TestStatus.WAIVED: "skipped",
}


def write_junit(job: Path, merged: Merged, excused: Mapping[str, str] | None = None) -> Path:
    """`excused` gives the reason for each failed test that experiments cleared."""
    suite = ElementTree.Element("testsuite", name=_text(job.name))
    outcomes = merged.outcomes + merged.faults
    suite.extend([_case(outcome, (excused or {}).get(outcome.test)) for outcome in outcomes])
    suite.set("tests", str(len(outcomes)))
    for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    suite.set("time", f"{sum(outcome.seconds for outcome in outcomes):.3f}")
    root = ElementTree.Element("testsuites")
    root.append(suite)
    path = job / "junit.xml"
    write_atomically(path, ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
    return path


def _case(outcome: TestResult, excuse: str | None) -> ElementTree.Element:
    classname, name = _names(_text(outcome.test))
    case = ElementTree.Element("testcase", classname=classname, name=name, time=f"{outcome.seconds:.3f}")
    message = _text(outcome.message)
    if excuse is not None:
        ElementTree.SubElement(case, "flakyFailure", message=_text(excuse)).text = message
    elif outcome.status is TestStatus.REUSED:
        ElementTree.SubElement(case, "system-out").text = "Passed in an earlier run on the same source."
    elif tag := _TAGS.get(outcome.status):
        headline = _text(outcome.signature) or message.partition("\n")[0]
        detail = ElementTree.SubElement(case, tag, type=outcome.kind or outcome.status.value)
        detail.set("message", headline or outcome.status.value)
        detail.text = message
    return case


def _names(test: str) -> tuple[str, str]:
    """The class name and name that the test's own runner would write."""
    plain, bracket, parameters = test.partition("[")
    file, *inner = plain.split("::")
    if inner or file.endswith(".py"):
        *outer, name = file.removesuffix(".py").replace("/", "."), *inner
        return ".".join(outer), name + bracket + parameters
    suite, dot, name = test.partition(".")
    return (suite, name) if dot else (test, test)


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
