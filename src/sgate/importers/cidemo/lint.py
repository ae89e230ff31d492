"""Recognises a ci-demo job matrix, and lints it: `time-budget`, and the pipeline rules that apply to it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from sgate.importers.cidemo.allocations import AllocationSpan, timeline
from sgate.importers.cidemo.branches import branches, hooks, read_job_matrix
from sgate.importers.cidemo.slurm_calls import StepKind
from sgate.importers.cidemo.steps import MatrixStep, steps_of
from sgate.importers.cidemo.values import child, names_in, resolve, seconds, text
from sgate.lint.api import errors_as_findings, reported
from sgate.lint.registry import check_script, check_variable
from sgate.lint.rules.description import gpu_models, stale_names
from sgate.lint.rules.secrets import secrets_in_script, secrets_in_text, secrets_in_values
from sgate.lint.rules.shellcheck import shellcheck
from sgate.lint.rules.time_budget import RULE, add_up, check_queue_wait, check_timeouts_fit
from sgate.lint.shell.script import Script, ScriptContext, script_at
from sgate.model.finding import Finding, Severity
from sgate.protocol.durations import parse_duration
from sgate.yamlfile.errors import InvalidFile
from sgate.yamlfile.node import YamlNode
from sgate.yamlfile.text import normalized

# These replace the rules' own fixes, which name keys of sgate.yml.
_FIXES = {
    "parallel-jobs": "Lower the number, or raise the allocation's --mincpus.",
    "host-change": "Have the admin set the node up, or bring software in a dockerImage.",
    "plain-secret": "Revoke it, and bind it under `credentials`.",
}
_KEY = re.compile(
    r"""^( *)(?:\{ *)?["']?(job|steps|stages|runs_on_dockers|runs_on_agents)["']? *:""", re.MULTILINE
)


def is_matrix(text: str) -> bool:
    """Whether a file is a job matrix. Its outermost keys tell, so that an invalid one is still recognised."""
    found = _KEY.findall(normalized(text))
    outermost = min((indent for indent, _ in found), default="")
    keys = {key for indent, key in found if indent == outermost}
    return bool(keys - {"steps"}) and "stages" not in keys


def lint_matrix(text: str, path: str) -> list[Finding]:
    """The findings in the text of a job matrix, in the order of its lines."""
    secrets, found = list(secrets_in_text(normalized(text))), list[Finding]()
    try:
        found += _findings(read_job_matrix(text, path), secrets)
    except InvalidFile as error:
        found += errors_as_findings(error)
    findings = reported(found, secrets, text, path)
    return [replace(finding, fix=_FIXES.get(finding.rule, finding.fix)) for finding in findings]


def _findings(matrix: YamlNode, secrets: list[tuple[Finding, str]]) -> Iterator[Finding]:
    """The findings of all rules but `plain-secret`, whose own it adds to `secrets`."""
    secrets += secrets_in_values(matrix)
    steps, allocations = [step for each in hooks(matrix) for step in steps_of(matrix, each)], []
    for branch in branches(matrix):
        own_steps, own_allocations = timeline(matrix, branch)
        steps += own_steps
        allocations += own_allocations
    for allocation in allocations:
        yield from _check_time_budget(matrix, allocation)
        yield from _check_scripts(allocation)
    yield from _check_description(matrix, allocations)
    scripts = list(filter(None, map(_script_of, {step.yaml.line: step for step in steps}.values())))
    secrets += (secret for script in scripts for secret in secrets_in_script(script))
    yield from shellcheck(scripts)


def _check_time_budget(matrix: YamlNode, allocation: AllocationSpan) -> Iterator[Finding]:
    """Checks an allocation's time and queue wait against the timeouts of its steps and of the whole build.

    ci-demo keeps no margin, so steps that fill their allocation to the minute fit.
    """
    request, steps = allocation.request, allocation.while_needed
    certain = [step for step in steps if step.is_certain]
    what, line = f"the Slurm job from {request.name!r}", request.yaml.line
    if limit_s := parse_duration(request.option("time")):
        fix = f"Raise {_where_written(matrix, request, 'time')}, or shorten the steps' timeouts."
        for counted, severity, condition in (
            (certain, Severity.ERROR, ""),
            (steps, Severity.WARNING, " That counts steps which a parameter may turn off."),
        ):
            if found := check_timeouts_fit(what, line, _timeouts_s(counted), limit_s, fix):
                message = found.message + condition
                yield replace(found, severity=severity, message=message, key=message)
                break
    run_s = seconds(resolve(text(matrix, "timeout_minutes"), request.variables), 60)
    if run_s and sum(timeouts_s := _timeouts_s(certain)) > run_s:
        message = f"The step timeouts of {what} {add_up(timeouts_s)}, but timeout_minutes is {run_s / 60:g}."
        fix = "Raise timeout_minutes, or shorten the steps' timeouts."
        run_line = child(matrix, "timeout_minutes").line
        yield Finding(RULE, Severity.WARNING, run_line, message, fix, key=message)
    if wait_s := seconds(request.option("immediate"), 1):
        for outer, outer_s in (("the step's timeout", request.timeout_s), ("timeout_minutes", run_s)):
            fix = f"Raise {outer}, or lower {_where_written(matrix, request, 'immediate')}."
            if outer_s and (found := check_queue_wait(request.yaml.line, wait_s, outer, outer_s, fix)):
                yield found


def _timeouts_s(steps: list[MatrixStep]) -> list[float]:
    """The timeouts that add up. Of steps that run together, only the longest counts."""
    longest: dict[int, float] = {}
    for step in steps:
        if step.timeout_s:
            longest[step.batch] = max(step.timeout_s, longest.get(step.batch, 0))
    return list(longest.values())


def _where_written(matrix: YamlNode, step: MatrixStep, option: str) -> str:
    """Where the option's value is written."""
    written = step.options[option]
    for name in names_in(written.value):
        if (variable := child(matrix, "env", name)).value:
            return f"{name} on line {variable.line}"
    return f"the value on line {written.line}"


def _script_of(step: MatrixStep) -> Script | None:
    """The step's shell script, if it has one."""
    if step.kind is StepKind.RUN and not step.program:
        node = child(step.yaml, "args", "testScript")
        fill = partial(resolve, variables=step.variables, defaults=False)
        return script_at(node, fill) if text(node) else None
    run = child(step.yaml, "run")
    return script_at(run) if text(run) and not step.interpreter else None


def _check_scripts(allocation: AllocationSpan) -> Iterator[Finding]:
    """Runs the script rules on the steps in an allocation.

    What a step takes or changes matters only on a shared node; a pod or an agent is the job's own.
    """
    request = allocation.request
    cpus = request.option("cpus-per-task") or request.option("mincpus")
    is_whole = "exclusive" in request.options
    for step in allocation.uses:
        if step.program or not (script := _script_of(step)):
            continue
        env = {name: resolve(value, step.variables) for name, value in step.exported.items()}
        context = ScriptContext(
            env=env,
            cpus=int(cpus) if re.fullmatch("[0-9]{1,6}", cpus) and not is_whole else None,
            in_image=bool(step.option("container-image")),
            more_variables=True,  # the Jenkins job's parameters are in another file
            whole_node=is_whole,
        )
        yield from check_script(script, context)
        for name, value in env.items():
            yield from check_variable(name, value, step.options["export"].line, context)


def _check_description(matrix: YamlNode, allocations: Sequence[AllocationSpan]) -> Iterator[Finding]:
    """`stale-description` for a matrix, whose description includes the comments at its top."""
    used = {name for each in allocations for name in each.request.option("partition").split(",")}
    if "" in used or any(map(names_in, used)):
        return
    heading = itertools.takewhile(lambda line: re.match(r"\s*(#|---|$)", line), matrix.errors.lines)
    lines = dict(enumerate((line.lstrip("#- ") for line in heading), 1))
    lines[child(matrix, "description").line] = text(matrix, "description")
    gpu_types = used if all(map(gpu_models, used)) else ()
    for word, kind in stale_names(" ".join(lines.values()), used, (), gpu_types):
        line = next(number for number, prose in lines.items() if word in prose)
        message = f"The description names the {kind} {word}, but the steps use {', '.join(sorted(used))}."
        yield Finding("stale-description", Severity.WARNING, line, message, "Correct it.", key=word)
