"""Writes a whole run as one JUnit file, which shows a failure whenever the run has not passed."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from sgate.model.run import JobRun, RunView, State, TestRecord
from sgate.protocol.benchmarks.records import MetricOutcome
from sgate.protocol.junit import make_case, read_cases, set_totals
from sgate.report.formatting import plain
from sgate.report.run.benchmark import metric_text
from sgate.report.run.text import outcome_text
from sgate.report.verdict import verdict_text

_JOB_TAGS = {State.PASSED: None, State.REUSED: None, State.FAILED: "failure", State.ERROR: "error"}
_TEST_TAGS = {"skipped": "skipped", "waived": "skipped", "unrun": "error", "flaky": "flakyFailure"}
_METRIC_TAGS = {
    MetricOutcome.SLOWER: "failure",
    MetricOutcome.UNDECIDED: "error",
    MetricOutcome.NEW: "skipped",
}


def run_junit(
    view: RunView, written: Callable[[JobRun], bytes | None], stored: Callable[[JobRun], Sequence[TestRecord]]
) -> bytes:
    """The run as JUnit XML, with a suite for each job.

    A job's cases come from the file `written` for it or, if that is gone, from the results `stored` for it.
    """
    root = Element("testsuites", name=_text(view.run.pipeline))
    for job in view.own_jobs:
        suite = SubElement(root, "testsuite", name=_text(job.name))
        suite.extend(_written_cases(written(job)) or [_stored_case(job, record) for record in stored(job)])
        if not len(suite) or (_JOB_TAGS.get(job.state, "skipped") and not _is_red(suite)):
            suite.append(_job_case(view, job))
        suite.extend(_metric_cases(job))
        if job.may_fail:
            _allow_failures(suite)
    if view.run.state is not State.PASSED and not _is_red(root):
        case = make_case("sgate", "run", None, "error", type=view.run.state.value, message=outcome_text(view))
        SubElement(root, "testsuite", name="sgate").append(case)
    for element in (*root, root):
        set_totals(element, sum(float(case.get("time", 0)) for case in element.iter("testcase")))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _written_cases(data: bytes | None) -> list[Element]:
    """The cases in a job's own JUnit file; none if the file is missing or damaged."""
    try:
        cases = read_cases(io.BytesIO(data)) if data else []
        for case in cases:
            float(case.get("time", 0))
    except ValueError:
        return []
    return cases


def _is_red(element: Element) -> bool:
    return any(element.find(f".//testcase/{tag}") is not None for tag in ("failure", "error"))


def _allow_failures(suite: Element) -> None:
    """Turn a suite's failures into skips that keep their text, since readers fail a build on any failure."""
    for red in (*suite.findall("testcase/failure"), *suite.findall("testcase/error")):
        said = ": ".join(filter(None, ["failed (allowed)", red.get("message")]))
        red.tag = "skipped"
        red.attrib |= {"type": "allow_failure", "message": said}


def _stored_case(job: JobRun, record: TestRecord) -> Element:
    # A test that failed only because of its node is stored as failed, but is not among the job's failures.
    status = record.status
    tag = "failure" if status == "failed" and job.state is not State.PASSED else _TEST_TAGS.get(status)
    return make_case(_text(job.name), _text(record.test), record.seconds, tag, type=status, message=status)


def _metric_cases(job: JobRun) -> Iterator[Element]:
    """A case for each metric that gates, or that did so and has vanished."""
    if not (report := job.benchmark):
        return
    for result in (each for each in report.metrics if each.gates):
        tag, said = _METRIC_TAGS.get(result.outcome), _text(metric_text(result))
        case = make_case(
            job.name, _text(result.metric.name), None, tag, type=result.outcome.value, message=said
        )
        SubElement(case, "system-out").text = said
        yield case
    for name in report.vanished:
        yield make_case(
            job.name, _text(name), None, "failure", type="vanished", message="only the base prints it"
        )


def _job_case(view: RunView, job: JobRun) -> Element:
    """A case that stands for a whole job: one without tests, or one that failed outside them."""
    seconds = sum(a.ended - a.started for a in view.real_attempts(job) if a.started and a.ended)
    tag = _JOB_TAGS.get(job.state, "skipped")
    head = (_text(view.run.pipeline), _text(job.name), seconds, tag)
    if tag in ("failure", "error") and (verdict := job.verdict):
        text = _text(verdict_text(verdict, colour=False))
        return make_case(*head, text, type=verdict.category.value, message=_text(verdict.summary))
    return make_case(*head, type=job.state.value, message=_text(job.note or view.shown_state(job).value))


def _text(text: str) -> str:
    """The text with a space in place of each character that steers a terminal or that XML forbids."""
    return "\n".join(map(plain, text.split("\n"))).translate({0xFFFE: " ", 0xFFFF: " "})
