"""The rules for pipelines that hold for a job matrix too."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sgate.lint.cidemo.allocations import Allocation
from sgate.lint.cidemo.calls import Kind
from sgate.lint.cidemo.steps import Step
from sgate.lint.cidemo.values import child, names_in, resolve, text
from sgate.lint.description import gpu_models, stale_names
from sgate.lint.shell.rules import check_script, check_variable
from sgate.lint.shell.script import Script, Setting, script_at
from sgate.model.finding import Finding, Severity
from sgate.yamlfile.node import YamlNode

# The usual cures name keys of sgate.yml.
_FIXES = {
    "parallel-jobs": "Lower the number, or raise the allocation's --mincpus.",
    "host-change": "Have the admin set the node up, or bring software in a dockerImage.",
    "plain-secret": "Revoke it, and bind it under `credentials`.",
}


def with_own_fix(finding: Finding) -> Finding:
    return replace(finding, fix=_FIXES.get(finding.rule, finding.fix))


def script_of(step: Step) -> Script | None:
    """None unless it is for a shell."""
    if step.kind is Kind.RUN and not step.program:
        place = child(step.place, "args", "testScript")
        return (
            script_at(place, lambda part: resolve(part, step.variables, defaults=False))
            if text(place)
            else None
        )
    run = child(step.place, "run")
    return script_at(run) if text(run) and not step.interpreter else None


def check_uses(allocation: Allocation) -> Iterator[Finding]:
    """What a step takes or changes matters only on a shared node; a pod or an agent is the job's own."""
    request = allocation.request
    cpus = request.option("cpus-per-task") or request.option("mincpus")
    is_whole = "exclusive" in request.options
    for step in allocation.uses:
        if step.program or not (script := script_of(step)):
            continue
        env = {name: resolve(value, step.variables) for name, value in step.exported.items()}
        setting = Setting(
            env=env,
            cpus=int(cpus) if re.fullmatch("[0-9]{1,6}", cpus) and not is_whole else None,
            in_image=bool(step.option("container-image")),
            more_variables=True,  # the Jenkins job's parameters are in another file
            whole_node=is_whole,
        )
        yield from check_script(script, setting)
        for name, value in env.items():
            yield from check_variable(name, value, step.options["export"].line, setting)


def check_heading(matrix: YamlNode, allocations: Sequence[Allocation]) -> Iterator[Finding]:
    """A matrix is described by the comments at its top."""
    used = {name for each in allocations for name in each.request.option("partition").split(",")}
    if "" in used or any(map(names_in, used)):
        return
    heading = itertools.takewhile(lambda line: re.match(r"\s*(#|---|$)", line), matrix.faults.lines)
    lines = dict(enumerate((line.lstrip("#- ") for line in heading), 1))
    lines[child(matrix, "description").line] = text(matrix, "description")
    gpu_types = used if all(map(gpu_models, used)) else ()
    for word, kind in stale_names(" ".join(lines.values()), used, (), gpu_types):
        line = next(number for number, prose in lines.items() if word in prose)
        message = f"The description names the {kind} {word}, but the steps use {', '.join(sorted(used))}."
        yield Finding("stale-description", Severity.WARNING, line, message, "Correct it.", subject=word)
