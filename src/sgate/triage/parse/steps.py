"""Divides a log into regions around the step that failed, by the marks of the CI service that wrote it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import islice

from sgate.host.scan.patterns import compiled
from sgate.protocol.log_format import DIAGNOSTICS_TAG, FAILURE_NOTE_PATTERN, NOTE, SERVICE_TAG_PREFIX
from sgate.triage.parse import actions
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
    failures: tuple[int, ...] = ()  # the lines by which the CI service shows that a step failed
    passed: bool = False  # by the CI service's word
    unvouched: tuple[range, ...] = ()  # the lines of a job that passed which that word does not cover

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
    failures: Callable[[Log], list[int]]  # each within its step, or the step's last line
    before: LogRegion = LogRegion.PASSED_STEP
    ends_at_failure: bool = False
    job_ends: re.Pattern[str] | None = None  # if no step failed before this, the job passed
    silent_steps: Callable[[Log], list[range]] = lambda _: []  # those that may fail without a mark


def _lines_like(pattern: str) -> Callable[[Log], list[int]]:
    return lambda log: [index for index, _ in log.starting(compiled(pattern))]


_CI_SERVICES = (
    _CiService(  # Travis CI
        compiled(r"travis_time:start:|(?=The command \".*\" exited with 0)"),
        _lines_like(
            r"(?:The command \".*)?\" (?:failed and )?exited with [1-9]\d*(?: during .*)?\.$"
            r"|No output has been received in the last|The job exceeded the maximum (?:time|log)"
        ),
        ends_at_failure=True,
    ),
    _CiService(  # Azure Pipelines
        compiled(r"##\[section\]Starting: (.*)"),
        _lines_like(r"##\[error\]"),
        job_ends=compiled(r"##\[section\]Finishing: Finalize Job"),
    ),
    _CiService(
        actions.STEP_STARTS,
        actions.failure_lines,
        job_ends=actions.JOB_ENDS,
        silent_steps=actions.silent_steps,
    ),
    _CiService(  # GitLab
        compiled(r"\$ (.*)"),
        _lines_like(
            r"Running after[_ ]script|Uploading artifacts for failed job"
            r"|Cleaning up (?:project dir|file based)|ERROR: Job failed"
        ),
        before=LogRegion.EARLIER_COMMAND,
        ends_at_failure=True,
    ),
)
_SAYS_PASSED = compiled(r"Finished: SUCCESS|Done\. Your build exited with 0|CircleCI received exit code 0$")
_SAYS_FAILED = compiled(
    r"Finished: (?:FAILURE|ABORTED|UNSTABLE)|Done\. Your build exited with [1-9]|ERROR: Job failed"
    r"|Exited with code exit status [1-9]"
)
# Any script may print the last words of GitLab and AppVeyor, so they count only beside other marks of theirs.
_MAY_SAY_PASSED = compiled(r"Job succeeded$|Build success$")
_MARKS_A_SERVICE = compiled(
    r"\$ |Running with gitlab-|section_(?:start|end):|Cleaning up (?:project dir|file based)|Build started$"
)
_LAST_LINES = 8
_LINES_OF_WORK = 30
_CHORE = compiled(
    r"(?i)(?:down|up)load|\bcache\b|\blogin\b|credentials|telemetry|monitor|\bdocker (?:stop|rm)"
)
_JENKINS_CLEAN_UP = compiled(
    r"\[Pipeline\] \{ \(Declarative: Post Actions\)|Stage \".*\" skipped due to earlier failure"
    r"|Build step '.*' marked build as failure|Post stage$"
)
_JENKINS_BRANCH = compiled(r"Failed in branch (.+)")
_JENKINS_STAGE = compiled(r"\[Pipeline\] \{ \((?!Branch: |Declarative: )(.+)\)")
_COMMAND = compiled(r"\$ (.+)")
RUNNER_NOTE = compiled(NOTE)
RUNNER_FAILURE = compiled(FAILURE_NOTE_PATTERN)


def find_steps(log: Log, failed_step: str | None) -> Steps:
    """Find the regions of a log. `failed_step` is the one that the runner's result names, if any."""
    if log.from_sgate:
        return _sgate_steps(log, failed_step)
    if (end := _says_passed(log)) is not None:
        return replace(_jenkins_steps(log), passed=True, unvouched=(range(end + 1, len(log)),))
    for service in _CI_SERVICES:
        if steps := _service_steps(log, service):
            return steps
    return _jenkins_steps(log)


def last_lines(log: Log, end: int) -> list[int]:
    """The indexes of the last few lines before `end` that are not blank."""
    filled = (index for index in reversed(range(end)) if log.texts[index].strip())
    return sorted(islice(filled, _LAST_LINES))


def _says_passed(log: Log) -> int | None:
    """The index of a CI service's last word that the job passed, or None. A file may hold several jobs."""
    for index in reversed(last_lines(log, len(log))):
        text = log.texts[index]
        if _SAYS_PASSED.match(text) or (_MAY_SAY_PASSED.match(text) and log.starting(_MARKS_A_SERVICE)):
            return None if log.starting(_SAYS_FAILED) else index
    return None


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
    last_step = range(max(starts, default=0), len(log))
    has_ended = bool(service.job_ends and log.starting(service.job_ends, last_step))
    failures = service.failures(log) if starts or has_ended else []
    if not failures:
        if not (starts and has_ended):
            return None
        return Steps([LogRegion.FAILED_STEP] * len(log), passed=True, unvouched=(*service.silent_steps(log),))
    spans = []
    for failure in failures[:20]:
        start = max((index for index in starts if index < failure), default=0)
        following = min((index for index in starts if index > failure), default=len(log))
        spans.append(range(start, failure + 1 if service.ends_at_failure else following))
    if service.before is LogRegion.PASSED_STEP:
        spans = _from_first_real_failure(log, spans, starts)
        failures = [failure for failure in failures if failure >= spans[0].start]
    first = spans[0]
    regions = [service.before] * first.start + [LogRegion.CLEAN_UP] * (len(log) - first.start)
    # After GitLab's script, all is clean-up; the others go on to steps that may fail by themselves.
    other_names: dict[int, str | None] = {}
    for span in spans[1:] if service.before is LogRegion.PASSED_STEP else ():
        _mark(regions, span, LogRegion.OTHER_FAILED_STEP)
        other_names |= dict.fromkeys(span, _step_name(log, starts.get(span.start), span))
    _mark(regions, failures, LogRegion.FAILED_STEP if len(failures) == 1 else LogRegion.OTHER_FAILED_STEP)
    _mark(regions, first, LogRegion.FAILED_STEP)
    return Steps(regions, _step_name(log, starts.get(first.start), first), other_names, tuple(failures))


def _from_first_real_failure(log: Log, spans: list[range], starts: dict[int, re.Match[str]]) -> list[range]:
    """The failed steps, without the chores before a long step that failed: those had `continue-on-error`."""
    for position, span in enumerate(spans):
        if not _CHORE.search(_step_name(log, starts.get(span.start), span) or ""):
            return spans[position:] if len(span) > _LINES_OF_WORK else spans
    return spans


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
