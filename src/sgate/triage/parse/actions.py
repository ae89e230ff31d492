"""Finds the failed steps of a GitHub Actions log, which has no line that gives the job's result."""

from __future__ import annotations

from itertools import pairwise

from sgate.host.scan.patterns import compiled
from sgate.triage.parse.log import Log
from sgate.triage.parse.wording import is_labelled_error

STEP_STARTS = compiled(r"##\[group\]Run (.*)|Post job cleanup\.")
JOB_ENDS = compiled(r"Post job cleanup\.|Cleaning up orphan processes")

_LAST_WORD = compiled(r"Cleaning up orphan processes")
_ERROR = compiled(r"##\[error\]|Error: Process completed with exit code")  # the web page shows the second
_ENDS_THE_STEP = compiled(
    r"##\[error\](?:The (?:operation|action|runner|job|process|template)\b|Unable to process )"
    r"|.* (?:exit code|cancell?ed)\b"
)
_NAMES_A_PLACE = compiled(r"##\[error\]\s*\S*(?::\d+[: ]|\(\d+[,)])")
_SHELL = compiled(r"shell: \S")
_CONTAINER = compiled(r"##\[command\]\S*docker run ")
_NODE_CRASHED = compiled(
    r"Node\.js v\d+\.\d+\.\d+$|\s+throw er{1,2};|\s+triggerUncaughtException\(|FATAL ERROR: .* heap "
)
_LAST_LINES = 8
_LONGEST_CRASH = 40


def failure_lines(log: Log) -> list[int]:
    """The indexes of the lines that show that a step failed."""
    return [index for step in _steps(log) for index in _of_step(log, step)]


def silent_steps(log: Log) -> list[range]:
    """The lines that may fail without a mark: those of actions' containers, and any after the job's last."""
    after = [range(index + 1, len(log)) for index, _ in log.starting(_LAST_WORD)[-1:]]
    return [step for step in _steps(log) if _runs_a_container(log, step)] + after


def _steps(log: Log) -> list[range]:
    starts = [index for index, _ in log.starting(STEP_STARTS)]
    job_end = next((index for index, _ in log.starting(JOB_ENDS)), 0)
    return [range(start, stop) for start, stop in pairwise(sorted({0, *starts, job_end, len(log)}))]


def _of_step(log: Log, step: range) -> list[int]:
    errors = [index for index, _ in log.starting(_ERROR, step)]
    is_over = step.stop < len(log) and not log.omits_between(max(errors, default=step.stop), step.stop)
    if log.starting(_SHELL, range(step.start, _end_of_heading(log, step))):
        return [] if is_over and all(_is_a_finding(log, index, step) for index in errors) else errors
    if errors or not (is_over and STEP_STARTS.match(log.texts[step.start])):
        return errors
    # The runner says nothing when an action's container or its Node.js process exits with an error.
    last = [index for index, _ in log.starting(_NODE_CRASHED, step[-_LONGEST_CRASH:])]
    if not last and _runs_a_container(log, step):
        output = range(_end_of_heading(log, step), step.stop)
        last = [index for index in output[-_LAST_LINES:] if is_labelled_error(log.texts[index])]
    return last[-1:]


def _is_a_finding(log: Log, error: int, step: range) -> bool:
    """Whether the error is a tool's remark on a script that may have passed. The runner's own come last."""
    text = log.texts[error]
    return not _ENDS_THE_STEP.match(text) and (error < step[-1] or bool(_NAMES_A_PLACE.match(text)))


def _runs_a_container(log: Log, step: range) -> bool:
    return bool(log.starting(_CONTAINER, range(_end_of_heading(log, step), step.stop)[:_LAST_LINES]))


def _end_of_heading(log: Log, step: range) -> int:
    return next((index for index in step if log.texts[index].startswith("##[endgroup]")), step.start)
