"""`time-budget`: time limits that must fit inside each other, from a step's up to the run's."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from sgate.cluster.scheduler import LONGEST_MARGIN_S, limit_in_partition_s, margin_s, own_limit_s
from sgate.cluster.slurm.layout import Partition
from sgate.lint.linted_job import LintedJob
from sgate.model.finding import Finding, Severity
from sgate.model.job import Job
from sgate.protocol.durations import format_duration

RULE = "time-budget"
_MAX_TERMS = 8
_STEPS = "step timeouts"


def check_times(linted: LintedJob, run_timeout_s: float | None) -> Iterator[Finding]:
    """Checks that a job's steps fit its allocation, that its partitions allow that, and that the run does."""
    yield from filter(None, [_steps_in_allocation(linted), _allocation_in_partition(linted)])
    if not run_timeout_s:
        return
    job, outer = linted.job, "the run's `timeout`"
    if job.queue_timeout_s:
        fix = "Raise `timeout`, which includes waits, or lower `queue_timeout`."
        line = linted.yaml.at("queue_timeout").line
        yield from filter(None, [check_queue_wait(line, job.queue_timeout_s, outer, run_timeout_s, fix)])
    if sum(timeouts_s := _timeouts_s(linted)) > run_timeout_s:
        message = f"The {_counted(linted)} of stage {job.stage} {add_up(timeouts_s)}, but {outer} is "
        fix = "Raise `timeout`, or lower the steps' own."
        yield linted.finding(RULE, Severity.WARNING, job.line, f"{message}{_minutes(run_timeout_s)}.", fix)


def check_timeouts_fit(
    what: str, line: int, timeouts_s: Sequence[float], limit_s: float, fix: str, counted: str = _STEPS
) -> Finding | None:
    """An error if the steps' timeouts exceed their allocation. `what` names the job, such as `stage test`."""
    if sum(timeouts_s) <= limit_s:
        return None
    message = f"The {counted} of {what} {add_up(timeouts_s)}, but its allocation is {_minutes(limit_s)}."
    return Finding(RULE, Severity.ERROR, line, message, fix, key=what)


def check_queue_wait(line: int, wait_s: float, outer: str, outer_s: float, fix: str) -> Finding | None:
    """A warning if a timeout would cut a queue wait short. `outer` names it, such as `the run's timeout`."""
    if wait_s < outer_s:
        return None
    message = (
        f"The wait in the queue may take {_minutes(wait_s)}, but {outer} is {_minutes(outer_s)}, "
        "so a full queue would look like a timeout."
    )
    return Finding(RULE, Severity.WARNING, line, message, fix, key="queue")


def with_margin(work_s: float) -> str:
    """The shortest `time`, in whole minutes, that leaves this much before its margin."""
    return rounded_up(work_s + min(LONGEST_MARGIN_S, work_s / 9), 60)


def rounded_up(seconds: float, step_s: int) -> str:
    """A duration for the file, rounded up to a multiple of `step_s`; from a day on, to hours."""
    rounded = math.ceil(round(seconds, 3) / step_s) * step_s
    return format_duration(rounded) if rounded < 86400 else f"{math.ceil(rounded / 3600)}h"


def add_up(timeouts_s: Sequence[float]) -> str:
    """The phrase "add up to 10m + 20m = 30 minutes", for a message."""
    terms = " + ".join(map(format_duration, timeouts_s))
    return f"add up to {f'{terms} = ' * (1 < len(timeouts_s) <= _MAX_TERMS)}{_minutes(sum(timeouts_s))}"


def _minutes(seconds: float) -> str:
    """A duration for a message: in minutes, which are easiest to compare, and also in hours if it is long."""
    if seconds % 60 and seconds < 600:
        return f"{seconds:g} second{'s' * (seconds != 1)}"
    count = round(seconds / 60, 2)
    return f"{count:g} minute{'s' * (count != 1)}" + (f" ({format_duration(seconds)})" * (count >= 60))


def _timeouts_s(linted: LintedJob) -> list[float]:
    """The steps' timeouts. With a benchmark, those of both sides, and the budget if the file gives one."""
    work = linted.job.work
    timeouts_s = [step.timeout_s for step in work.steps if step.run and step.timeout_s]
    if not work.benchmark:
        return timeouts_s
    return timeouts_s * 2 + [work.benchmark.budget_s] * bool(linted.yaml.at("benchmark").value.get("budget"))


def _counted(linted: LintedJob) -> str:
    """What `_timeouts_s` holds, for a message."""
    return "budget and both sides' step timeouts" if linted.job.work.benchmark else _STEPS


def _steps_in_allocation(linted: LintedJob) -> Finding | None:
    job, timeouts_s = linted.job, _timeouts_s(linted)
    given_s = [
        _asked_s(job, each) or each.default_time_s or each.max_time_s or math.inf
        for each in linted.partitions
    ]
    is_made_to_fit = own_limit_s(job) and not job.work.benchmark
    limit_s = job.time_s or (math.inf if is_made_to_fit else max(given_s, default=math.inf))
    what, line = f"stage {job.stage}", linted.line("time")
    others_s = _other_waits_s(linted)
    fix = f"Set `time` to {with_margin(sum(timeouts_s) + others_s)} or more, or lower the timeouts."
    if not job.time_s and not job.work.benchmark:
        fix = f"Without `time` it gets the partition's default. {fix}"
    if finding := check_timeouts_fit(what, line, timeouts_s, limit_s, fix, _counted(linted)):
        return finding
    # Steps that run always may use three quarters of the margin.
    always_s = sum(step.timeout_s or 0 for step in job.work.steps if step.run and step.always)
    spare_s = limit_s - margin_s(limit_s) + min(always_s, margin_s(limit_s) * 0.75)
    if sum(timeouts_s) + others_s <= spare_s:
        return None
    counted = "timeouts of the steps, services and tests" if others_s else _counted(linted)
    message = (
        f"The {counted} of {what} {add_up(timeouts_s + [others_s] * bool(others_s))}, but its allocation is "
        f"{_minutes(limit_s)}, of which the last {_minutes(margin_s(limit_s))} are kept for saving results."
    )
    return linted.finding(RULE, Severity.WARNING, line, message, fix)


def _other_waits_s(linted: LintedJob) -> float:
    """The sum of the other timeouts that the file sets: for each start of a service, and for one test."""
    work = linted.job.work
    waits_s = (work.tests.timeout_s or 0) if work.tests else 0
    for service in work.services:
        if service.ready and linted.yaml.at("services", service.name, "ready").value.get("timeout"):
            restarts = sum(step.restart == service.name for step in work.steps)
            waits_s += service.ready.timeout_s * (1 + restarts)
    return waits_s


def _asked_s(job: Job, partition: Partition) -> float:
    """The time that the job asks of a partition; 0 if it takes what that gives."""
    return limit_in_partition_s(job, partition.default_time_s, partition.max_time_s) or 0


def _allocation_in_partition(linted: LintedJob) -> Finding | None:
    job = linted.job
    too_short = [each for each in linted.partitions if _asked_s(job, each) > (each.max_time_s or math.inf)]
    if not too_short:
        return None
    short, limit_s = {each.name: each.max_time_s or 0 for each in too_short}, _asked_s(job, too_short[0])
    allows = " and ".join(f"partition {name} allows {_minutes(max_s)}" for name, max_s in short.items())
    why = "its benchmark's budget" if job.work.benchmark else f"its {_STEPS} {add_up(_timeouts_s(linted))}"
    source = "" if job.time_s else f", as {why}"
    message = f"Stage {job.stage} asks for {_minutes(limit_s)}{source}, but {allows}."
    is_hopeless = len(short) == len(linted.partition_names) and not job.resources.qos  # a QOS may lift it
    severity, line = Severity.ERROR if is_hopeless else Severity.WARNING, linted.line("time", "partition")
    fix = "Ask for less time, split the stage, or name another `partition`."
    return Finding(RULE, severity, line, message, fix, key=f"partitions of {job.stage}")
