"""Arguments and output that several commands share."""

from __future__ import annotations

import contextlib
import json
import math
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sgate.model.errors import InputError
from sgate.protocol.durations import parse_duration
from sgate.report.terminal import inert

if TYPE_CHECKING:
    from sgate.model.run import JobRun, RunView

AsJson = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
RunId = Annotated[int | None, Argument(metavar="[RUN]", help="A run's number. Default: the latest.")]
RunOrJob = Annotated[str | None, Argument(metavar="[RUN]", help="A run's number. Default: the latest.")]
JobOrStage = Annotated[str | None, Argument(metavar="[JOB]", help="A job or stage. Default: all.")]
ClusterName = Annotated[
    str | None, Option("--cluster", metavar="NAME", help="local, slurm, or a cluster of the site file.")
]


def print_json(**fields: object) -> None:
    print(json.dumps({"schema": 1, **fields}), flush=True)


def warn(text: str) -> None:
    with contextlib.suppress(OSError):  # as on a full disk, which must not change the exit code
        print(inert(text, colour=False), file=sys.stderr)  # under a live table, the stream has no guard


def seconds_of(flag: str, text: str) -> float:
    """The seconds in a flag's duration. Raises InputError if it is none."""
    seconds = parse_duration(text)
    if seconds is None or not math.isfinite(seconds) or seconds > 1e10:
        raise InputError(f"{flag} takes a duration such as 90m, 12h or 7d, not {text!r}.")
    return seconds


def run_number(text: str | None) -> int | None:
    """The text as a run's number, or None.

    The length is bounded because `int` refuses thousands of digits.
    """
    return int(text) if text and text.isdecimal() and len(text) < 100 else None


def run_and_job(command: str, run: str | None, job: str | None) -> tuple[int | None, str | None]:
    """The arguments `[RUN] [JOB]`, either of which may be left out."""
    if not run or run_number(run) is not None:
        return run_number(run), job
    if job:
        raise InputError(f"RUN is a run's number, not {run!r}. Write `sgate {command} [RUN] [JOB]`.")
    return None, run


def jobs_named(view: RunView, name: str) -> list[JobRun]:
    """The job of this name, or else all jobs of that stage. Raises InputError if there are none."""
    from sgate.model.suggestions import suggest

    jobs = [job for job in view.jobs if job.name == name]
    jobs = jobs or [job for job in view.jobs if job.definition.stage == name]
    if not jobs:
        fix = suggest(name, [job.name for job in view.jobs])
        raise InputError(f"Run {view.run.id} has no job {name!r}. {fix}")
    return jobs
