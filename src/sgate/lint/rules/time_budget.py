"""`time-budget`: time limits that must fit inside each other, from a step's up to the run's."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from sgate.cluster.scheduler import LONGEST_MARGIN_S, margin_s, own_limit_s
from sgate.lint.subject import Subject
from sgate.model.finding import Finding, Severity
from sgate.protocol.durations import format_duration

RULE = "time-budget"
_MOST_TERMS = 8


def overrun(what: str, line: int, timeouts_s: Sequence[float], limit_s: float, fix: str) -> Finding | None:
    """An error if the steps' timeouts exceed their allocation. `what` is such as `stage test`."""
    if sum(timeouts_s) <= limit_s:
        return None
    message = f"The step timeouts of {what} {add_up(timeouts_s)}, but its allocation is {minutes(limit_s)}."
    return Finding(RULE, Severity.ERROR, line, message, fix, subject=what)


def outlasting_wait(line: int, wait_s: float, around: str, around_s: float, fix: str) -> Finding | None:
    """A warning if a timeout would cut a queue wait short. `around` is such as `the run's timeout`."""
    if wait_s < around_s:
        return None
    message = (
        f"The wait in the queue may take {minutes(wait_s)}, but {around} is {minutes(around_s)}, "
        "so a full queue would look like a timeout."
    )
    return Finding(RULE, Severity.WARNING, line, message, fix, subject="queue")


def add_up(timeouts_s: Sequence[float]) -> str:
    terms = " + ".join(map(format_duration, timeouts_s))
    return f"add up to {f'{terms} = ' * (1 < len(timeouts_s) <= _MOST_TERMS)}{minutes(sum(timeouts_s))}"


def minutes(seconds: float) -> str:
    """Minutes are easiest to compare; hours are how long limits are written."""
    if seconds % 60 and seconds < 600:
        return f"{seconds:g} second{'s' * (seconds != 1)}"
    count = round(seconds / 60, 2)
    return f"{count:g} minute{'s' * (count != 1)}" + (f" ({format_duration(seconds)})" * (count >= 60))


def check_times(subject: Subject, run_timeout_s: float | None) -> Iterator[Finding]:
    yield from filter(None, [_steps_in_allocation(subject), _allocation_in_partition(subject)])
    if not run_timeout_s:
        return
    job, around = subject.job, "the run's `timeout`"
    if job.queue_timeout_s:
        fix = "Raise `timeout`, which includes waits, or lower `queue_timeout`."
        line = subject.place.at("queue_timeout").line
        yield from filter(None, [outlasting_wait(line, job.queue_timeout_s, around, run_timeout_s, fix)])
    if sum(timeouts_s := _timeouts_s(subject)) > run_timeout_s:
        message = f"The step timeouts of stage {job.stage} {add_up(timeouts_s)}, but {around} is "
        fix = "Raise `timeout`, or lower the steps' own."
        yield subject.finding(RULE, Severity.WARNING, job.line, f"{message}{minutes(run_timeout_s)}.", fix)


def with_margin(work_s: float) -> str:
    """The shortest `time`, in whole minutes, that leaves this much before its margin."""
    return as_written(work_s + min(LONGEST_MARGIN_S, work_s / 9), 60)


def as_written(seconds: float, step_s: int) -> str:
    rounded = math.ceil(round(seconds, 3) / step_s) * step_s
    return format_duration(rounded) if rounded < 86400 else f"{math.ceil(rounded / 3600)}h"


def _timeouts_s(subject: Subject) -> list[float]:
    return [step.timeout_s for step in subject.job.work.steps if step.run and step.timeout_s]


def _steps_in_allocation(subject: Subject) -> Finding | None:
    job, timeouts_s = subject.job, _timeouts_s(subject)
    given_s = [each.default_time_s or each.max_time_s or math.inf for each in subject.partitions]
    limit_s = job.time_s or (max(given_s, default=math.inf) if own_limit_s(job) is None else math.inf)
    what, line = f"stage {job.stage}", subject.line("time")
    others_s = _other_waits_s(subject)
    fix = f"Set `time` to {with_margin(sum(timeouts_s) + others_s)} or more, or lower the timeouts."
    if not job.time_s:
        fix = f"Without `time` it gets the partition's default. {fix}"
    if finding := overrun(what, line, timeouts_s, limit_s, fix):
        return finding
    # Steps that run always may use three quarters of the margin.
    always_s = sum(step.timeout_s or 0 for step in job.work.steps if step.run and step.always)
    spare_s = limit_s - margin_s(limit_s) + min(always_s, margin_s(limit_s) * 0.75)
    if sum(timeouts_s) + others_s <= spare_s:
        return None
    counted = "timeouts of the steps, services and tests" if others_s else "step timeouts"
    message = (
        f"The {counted} of {what} {add_up(timeouts_s + [others_s] * bool(others_s))}, but its allocation is "
        f"{minutes(limit_s)}, of which the last {minutes(margin_s(limit_s))} are kept for saving results."
    )
    return subject.finding(RULE, Severity.WARNING, line, message, fix)


def _other_waits_s(subject: Subject) -> float:
    """Only the limits that the file sets: those of services' starts, and of one test."""
    work = subject.job.work
    waits_s = (work.tests.timeout_s or 0) if work.tests else 0
    for service in work.services:
        if service.ready and subject.place.at("services", service.name, "ready").value.get("timeout"):
            waits_s += service.ready.timeout_s * (
                1 + sum(step.restart == service.name for step in work.steps)
            )
    return waits_s


def _allocation_in_partition(subject: Subject) -> Finding | None:
    job, limit_s = subject.job, own_limit_s(subject.job)
    short = {each.name: each.max_time_s for each in subject.partitions if each.max_time_s}
    short = {name: most_s for name, most_s in short.items() if limit_s and limit_s > most_s}
    if not short or not limit_s:
        return None
    allows = " and ".join(f"partition {name} allows {minutes(most_s)}" for name, most_s in short.items())
    source = "" if job.time_s else f", as its step timeouts {add_up(_timeouts_s(subject))}"
    message = f"Stage {job.stage} asks for {minutes(limit_s)}{source}, but {allows}."
    is_hopeless = len(short) == len(subject.partition_names) and not job.resources.qos  # a QOS may lift it
    return Finding(
        RULE,
        Severity.ERROR if is_hopeless else Severity.WARNING,
        subject.line("time", "partition"),
        message,
        "Ask for less time, split the stage, or name another `partition`.",
        subject=f"partitions of {job.stage}",
    )
