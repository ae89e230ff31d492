"""Divides a log into regions around the step that failed, by the marks of the CI service that wrote it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from sgate.protocol.log_format import DIAGNOSTICS_TAG, FAILURE_NOTE_PATTERN, NOTE, SERVICE_TAG_PREFIX
from sgate.triage.parse.log import Log


class LogRegion(IntEnum):
    """Where a line stands in relation to the failure; the higher, the likelier it holds the cause."""

    PASSED_STEP = 0
    CLEAN_UP = 1
    EARLIER_COMMAND = 2  # it passed, but may have left a server running or a file missing
    OTHER_FAILED_STEP = 3
    FAILED_STEP = 4


@dataclass(frozen=True)
class Steps:
    """The region of each line of a log, by index, and the name of the step that failed."""

    regions: list[LogRegion]
    name: str | None = None
    other_names: Mapping[int, str | None] = field(default_factory=dict)  # by index, in other failed steps

    def name_at(self, index: int) -> str | None:
        """The name of the failed step that this line belongs to."""
        return self.other_names.get(index) or self.name

    @property
    def failed(self) -> list[int]:
        """The indexes of the failed step's lines."""
        return [index for index, region in enumerate(self.regions) if region is LogRegion.FAILED_STEP]


@dataclass(frozen=True)
class _CiService:
    """How one CI service marks the start and the failure of a step."""

    starts: re.Pattern[str]  # group 1, if any, names the step
    fails: re.Pattern[str]  # within the step, or its last line
    before: LogRegion = LogRegion.PASSED_STEP
    ends_at_failure: bool = False


_CI_SERVICES = (
    _CiService(  # Travis CI
        re.compile(r"travis_time:start:|(?=The command \".*\" exited with 0)"),
        re.compile(
            r"(?:The command \".*)?\" (?:failed and )?exited with [1-9]\d*(?: during .*)?\.$"
            r"|No output has been received in the last|The job exceeded the maximum (?:time|log)"
        ),
        ends_at_failure=True,
    ),
    _CiService(re.compile(r"##\[section\]Starting: (.*)"), re.compile(r"##\[error\]")),  # Azure Pipelines
    _CiService(  # GitHub Actions
        re.compile(r"##\[group\]Run (.*)|Post job cleanup\."),
        re.compile(r"##\[error\]"),
    ),
    _CiService(  # GitLab
        re.compile(r"\$ (.*)"),
        re.compile(
            r"Running after[_ ]script|Uploading artifacts for failed job"
            r"|Cleaning up (?:project dir|file based)|ERROR: Job failed"
        ),
        before=LogRegion.EARLIER_COMMAND,
        ends_at_failure=True,
    ),
)
_JENKINS_CLEAN_UP = re.compile(
    r"\[Pipeline\] \{ \(Declarative: Post Actions\)|Stage \".*\" skipped due to earlier failure"
    r"|Build step '.*' marked build as failure|Post stage$"
)
_JENKINS_BRANCH = re.compile(r"Failed in branch (.+)")
_JENKINS_STAGE = re.compile(r"\[Pipeline\] \{ \((?!Branch: |Declarative: )(.+)\)")
_COMMAND = re.compile(r"\$ (.+)")
RUNNER_NOTE = re.compile(NOTE)
RUNNER_FAILURE = re.compile(FAILURE_NOTE_PATTERN)


def find_steps(log: Log, failed_step: str | None) -> Steps:
    """Find the regions of a log. `failed_step` is the one that the runner's result names, if any."""
    if log.from_sgate:
        return _sgate_steps(log, failed_step)
    for service in _CI_SERVICES:
        if steps := _service_steps(log, service):
            return steps
    return _jenkins_steps(log)


def _sgate_steps(log: Log, failed_step: str | None) -> Steps:
    """The regions of sgate's own log, by tag.

    The runner's result names the failed step. The words of its notes decide only where there is no result.
    """
    name = failed_step or next((log.lines[index].tag for index, _ in log.starting(RUNNER_FAILURE)), None)
    own = [index for index, line in enumerate(log.lines) if line.tag == name]
    if not own:
        return Steps([LogRegion.FAILED_STEP] * len(log), name)

    def region(index: int, tag: str) -> LogRegion:
        if tag == name:
            return LogRegion.FAILED_STEP
        if tag == DIAGNOSTICS_TAG:
            return LogRegion.OTHER_FAILED_STEP
        if tag.startswith(SERVICE_TAG_PREFIX) and index < own[-1]:
            return LogRegion.OTHER_FAILED_STEP if index > own[0] else LogRegion.EARLIER_COMMAND
        return LogRegion.PASSED_STEP

    return Steps([region(index, line.tag) for index, line in enumerate(log.lines)], name)


def _service_steps(log: Log, service: _CiService) -> Steps | None:
    starts = dict(log.starting(service.starts))
    failures = [index for index, _ in log.starting(service.fails)] if starts else []
    if not failures:
        return None
    spans = []
    for failure in failures[:20]:
        start = max((index for index in starts if index < failure), default=0)
        following = min((index for index in starts if index > failure), default=len(log))
        spans.append(range(start, failure + 1 if service.ends_at_failure else following))
    first = spans[0]
    regions = [service.before] * first.start + [LogRegion.CLEAN_UP] * (len(log) - first.start)
    # After GitLab's script, all is clean-up; the others go on to steps that may fail by themselves.
    other_names: dict[int, str | None] = {}
    for span in spans[1:] if service.before is LogRegion.PASSED_STEP else ():
        _mark(regions, span, LogRegion.OTHER_FAILED_STEP)
        other_names |= dict.fromkeys(span, _step_name(log, starts.get(span.start), span))
    _mark(regions, failures, LogRegion.FAILED_STEP if len(failures) == 1 else LogRegion.OTHER_FAILED_STEP)
    _mark(regions, first, LogRegion.FAILED_STEP)
    return Steps(regions, _step_name(log, starts.get(first.start), first), other_names)


def _step_name(log: Log, start: re.Match[str] | None, span: range) -> str | None:
    if start and start.lastindex:
        return start[1]
    return next((command[1] for _, command in log.starting(_COMMAND, span[:2])), None)


def _jenkins_steps(log: Log) -> Steps:
    """The regions of a Jenkins log. This also suits a log with no structure, which is one failed step."""
    end = next((index + 1 for index, _ in log.starting(_JENKINS_CLEAN_UP)), len(log))
    regions = [LogRegion.FAILED_STEP] * end + [LogRegion.CLEAN_UP] * (len(log) - end)
    branches = [found[1] for _, found in log.starting(_JENKINS_BRANCH)]
    if not branches:
        stages = log.starting(_JENKINS_STAGE, range(end - 1))
        return Steps(regions, stages[-1][1][1] if stages else None)
    for index, line in enumerate(log.lines):
        if line.tag == branches[0]:
            regions[index] = LogRegion.FAILED_STEP
        elif line.tag:
            regions[index] = LogRegion.OTHER_FAILED_STEP if line.tag in branches else LogRegion.PASSED_STEP
    other_names = {index: line.tag for index, line in enumerate(log.lines) if line.tag in branches[1:]}
    return Steps(regions, branches[0], other_names)


def _mark(regions: list[LogRegion], indexes: Iterable[int], region: LogRegion) -> None:
    for index in indexes:
        regions[index] = region
