"""Finds the failed steps of a GitHub Actions log, which has no line that gives the job's result."""

from __future__ import annotations

import re
from itertools import pairwise

from sgate.triage.parse.log import Log
from sgate.triage.parse.wording import is_labelled_error

STEP_STARTS = re.compile(r"##\[group\]Run (.*)|Post job cleanup\.")
JOB_ENDS = re.compile(r"Post job cleanup\.|Cleaning up orphan processes")

_ERROR = re.compile(r"##\[error\]")
_FINDING = re.compile(  # as opposed to the runner's own word that the step is over
    r"##\[error\](?!Process completed|The (?:operation|action|runner|job|process)\b"
    r"|.* (?:exit code|cancell?ed)\b)"
)
_SHELL = re.compile(r"shell: \S")
_HEADING_ENDS = re.compile(r"##\[endgroup\]")
_CONTAINER = re.compile(r"##\[command\]\S*docker run ")
_NODE_CRASHED = re.compile(r"Node\.js v\d+\.\d+\.\d+$")
_LAST_LINES = 8


def failure_lines(log: Log) -> list[int]:
    """The indexes of the lines that show that a step failed."""
    starts = [index for index, _ in log.starting(STEP_STARTS)]
    job_end = next((index for index, _ in log.starting(JOB_ENDS)), None)
    bounds = sorted({0, *starts, job_end or 0, len(log)})
    return [index for start, stop in pairwise(bounds) for index in _of_step(log, range(start, stop))]


def _of_step(log: Log, step: range) -> list[int]:
    errors = [index for index, _ in log.starting(_ERROR, step)]
    heading = next((index for index, _ in log.starting(_HEADING_ENDS, step)), step.start)
    is_over = step.stop < len(log) and not log.omits_between(max(errors, default=step.stop), step.stop)
    if log.starting(_SHELL, range(step.start, heading)):
        # The runner reports a script's exit code. Without it, the errors are findings of a step that passed.
        passed = is_over and all(_FINDING.match(log.texts[index]) for index in errors)
        return [] if passed else errors
    if errors or not (is_over and STEP_STARTS.match(log.texts[step.start])):
        return errors
    # The runner says nothing when an action's container or its Node.js process exits with an error.
    last = range(max(heading, step.stop - _LAST_LINES), step.stop)
    in_container = bool(log.starting(_CONTAINER, range(heading, heading + _LAST_LINES)))
    texts = {index: log.texts[index] for index in last}
    return [
        index
        for index, text in texts.items()
        if _NODE_CRASHED.match(text) or (in_container and is_labelled_error(text))
    ][-1:]
