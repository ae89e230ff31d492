"""The rule `time-budget` on a job matrix."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from sgate.lint.budget import RULE, add_up, outlasting_wait, overrun
from sgate.lint.cidemo.allocations import Allocation
from sgate.lint.cidemo.steps import Step
from sgate.lint.cidemo.values import child, names_in, resolve, seconds, text
from sgate.model.finding import Finding, Severity
from sgate.protocol.durations import parse_duration
from sgate.yamlfile.node import YamlNode


def check_allocation(matrix: YamlNode, allocation: Allocation) -> Iterator[Finding]:
    """ci-demo keeps no margin, so steps that fill their allocation to the minute fit."""
    request, steps = allocation.request, allocation.while_needed
    certain = [step for step in steps if step.is_certain]
    what, line = f"the Slurm job from {request.name!r}", request.place.line
    if limit_s := parse_duration(request.option("time")):
        fix = f"Raise {_source(matrix, request, 'time')}, or shorten the steps' timeouts."
        for counted, severity, condition in (
            (certain, Severity.ERROR, ""),
            (steps, Severity.WARNING, " That counts steps which a parameter may turn off."),
        ):
            if found := overrun(what, line, _timeouts_s(counted), limit_s, fix):
                message = found.message + condition
                yield replace(found, severity=severity, message=message, subject=message)
                break
    run_s = seconds(resolve(text(matrix, "timeout_minutes"), request.variables), 60)
    if run_s and sum(timeouts_s := _timeouts_s(certain)) > run_s:
        message = f"The step timeouts of {what} {add_up(timeouts_s)}, but timeout_minutes is {run_s / 60:g}."
        fix = "Raise timeout_minutes, or shorten the steps' timeouts."
        run_line = child(matrix, "timeout_minutes").line
        yield Finding(RULE, Severity.WARNING, run_line, message, fix, subject=message)
    if wait_s := seconds(request.option("immediate"), 1):
        for around, around_s in (("the step's timeout", request.timeout_s), ("timeout_minutes", run_s)):
            fix = f"Raise {around}, or lower {_source(matrix, request, 'immediate')}."
            if around_s and (found := outlasting_wait(request.place.line, wait_s, around, around_s, fix)):
                yield found


def _timeouts_s(steps: list[Step]) -> list[float]:
    """Of steps that run together, only the longest counts."""
    longest: dict[int, float] = {}
    for step in steps:
        if step.timeout_s:
            longest[step.batch] = max(step.timeout_s, longest.get(step.batch, 0))
    return list(longest.values())


def _source(matrix: YamlNode, step: Step, option: str) -> str:
    """Where the option's value is written."""
    written = step.options[option]
    for name in names_in(written.value):
        if (variable := child(matrix, "env", name)).value:
            return f"{name} on line {variable.line}"
    return f"the value on line {written.line}"
