"""Converts a Jenkins job's parameters and timers to `params` and `schedules`."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.importers.cidemo.branches import Branch, is_enabled
from sgate.importers.cidemo.convert.notes import Notes
from sgate.importers.cidemo.convert.output import Keys, is_valid
from sgate.importers.cidemo.convert.variables import FROM_JENKINS
from sgate.importers.cidemo.jenkins_job import JenkinsJob
from sgate.importers.cidemo.values import names_in, resolve, text, texts
from sgate.yamlfile.node import YamlNode

_FOR_CI_DEMO = ("conf_file", "githubData", "build_dockers")  # these steer Jenkins, not the steps


def parameter_keys(matrix: YamlNode, branches: Sequence[Branch], job: JenkinsJob, notes: Notes) -> Keys:
    """The pipeline's `params` and `schedules`. A parameter that only enables steps is true by default."""
    for loss in job.losses:
        notes.add(matrix.line, loss)
    # In ci-demo the matrix's own value wins, unless it only passes the parameter on.
    own_values = (pair for branch in branches for pair in branch.variables.items())
    fixed = {name for name, value in own_values if name not in names_in(value)}
    left_out = {*fixed, *FROM_JENKINS, *_FOR_CI_DEMO}
    params = {}
    for name, value in (dict.fromkeys(_switches(branches), "true") | job.params).items():
        if name in left_out:
            continue
        if is_valid({"env": {name: value}}):
            params[name] = value
            notes.undefined.pop(name, None)
        else:
            notes.add(matrix.line, f"The parameter {name} cannot be one of sgate's `params`.")
    schedules = {}
    for number, timer in enumerate(job.timers, 1):
        own = {name: value for name, value in timer.params.items() if params.get(name, value) != value}
        name = "timer" if len(job.timers) == 1 else f"timer-{number}"
        schedules[name] = {"cron": timer.cron, **({"params": own} if own else {})}
    if schedules:
        fix = "To run these stages only then, give them a `when`."
        notes.add(
            matrix.line, f"The job's timers are now `schedules`, in UTC and not in Jenkins' zone. {fix}"
        )
    return {key: value for key, value in (("params", params), ("schedules", schedules)) if value}


def _switches(branches: Sequence[Branch]) -> list[str]:
    """The variables that enable steps, and that only Jenkins sets."""
    steps = ((step, branch.variables | texts(step, "env")) for branch in branches for _, step in branch.steps)
    switches = (
        resolve(text(step, "enable"), known) for step, known in steps if is_enabled(step, known) is None
    )
    return [name for switch in switches for name in names_in(switch)[:1]]
