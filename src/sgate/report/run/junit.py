"""A run as one JUnit file, which shows a failure whenever the run has not passed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from sgate.model.health import TestRecord
from sgate.model.run import JobRun, RunView, State
from sgate.report.formatting import plain
from sgate.report.run.text import outcome_text
from sgate.report.verdict import verdict_text

_JOB_TAGS = {State.PASSED: None, State.REUSED: None, State.FAILED: "failure", State.ERROR: "error"}
_TEST_TAGS = {"skipped": "skipped", "waived": "skipped", "unrun": "error", "flaky": "flakyFailure"}
_COUNTS = {"tests": "", "failures": "/failure", "errors": "/error", "skipped": "/skipped"}


def run_junit(
    view: RunView, written: Callable[[JobRun], bytes | None], stored: Callable[[JobRun], Sequence[TestRecord]]
) -> bytes:
    """A job's cases come from the file `written` for it or, if that is gone, from what was `stored`."""
    root = Element("testsuites", name=_text(view.run.pipeline))
    for job in view.own_jobs:
        suite = SubElement(root, "testsuite", name=_text(job.name))
        suite.extend(_parsed(written(job)) or [_stored_case(job, each) for each in stored(job)])
        if not len(suite) or (_JOB_TAGS.get(job.state, "skipped") and not _is_red(suite)):
            suite.append(_job_case(view, job))
    if view.run.state is not State.PASSED and not _is_red(root):
        case = SubElement(
            SubElement(root, "testsuite", name="sgate"), "testcase", classname="sgate", name="run"
        )
        SubElement(case, "error", type=view.run.state.value, message=outcome_text(view))
    for element in (*root, root):
        for name, path in _COUNTS.items():
            element.set(name, str(len(element.findall(f".//testcase{path}"))))
        element.set("time", f"{sum(float(case.get('time', 0)) for case in element.iter('testcase')):.3f}")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _parsed(data: bytes | None) -> list[Element]:
    try:
        cases = list(ElementTree.fromstring(data).iter("testcase")) if data else []
        for case in cases:
            float(case.get("time", 0))
    except (ElementTree.ParseError, ValueError):
        return []
    return cases


def _is_red(element: Element) -> bool:
    return any(element.find(f".//testcase/{tag}") is not None for tag in ("failure", "error"))


def _stored_case(job: JobRun, record: TestRecord) -> Element:
    case = _case(job.name, record.test, record.seconds)
    # A test that failed only because of its node is stored as failed, but is not among the job's failures.
    failed = record.status == "failed" and job.state is not State.PASSED
    if tag := "failure" if failed else _TEST_TAGS.get(record.status):
        SubElement(case, tag, type=record.status, message=record.status)
    return case


def _job_case(view: RunView, job: JobRun) -> Element:
    attempts = view.real_attempts(job)
    case = _case(
        view.run.pipeline, job.name, sum(a.ended - a.started for a in attempts if a.started and a.ended)
    )
    if tag := _JOB_TAGS.get(job.state, "skipped"):
        verdict = job.verdict if tag != "skipped" else None
        message = verdict.summary if verdict else job.note or view.shown_state(job).value
        kind = verdict.category.value if verdict else job.state.value
        detail = SubElement(case, tag, type=kind, message=_text(message))
        detail.text = _text(verdict_text(verdict, colour=False)) if verdict else None
    return case


def _case(classname: str, name: str, seconds: float) -> Element:
    return Element("testcase", classname=_text(classname), name=_text(name), time=f"{seconds:.3f}")


def _text(text: str) -> str:
    """Only characters that XML allows."""
    return "\n".join(map(plain, text.split("\n"))).translate({0xFFFE: " ", 0xFFFF: " "})
