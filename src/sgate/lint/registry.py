"""Lists the rules that run, by what they look at: a job, the whole pipeline, a script or a variable.

A new rule is registered by a call in one of these functions. Some are called from elsewhere: `plain-secret`
and `shellcheck` from `api`, and those that compare a job's scripts from `scripts`. Job matrices get only
`check_script` and `check_variable` from here; `importers/cidemo/lint.py` has the rest of their rules.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from sgate.lint.facts import LintFacts
from sgate.lint.linted_job import LintedJob
from sgate.lint.rules import devices, parallel
from sgate.lint.rules.accounts import check_accounts
from sgate.lint.rules.benchmarks import check_benchmark
from sgate.lint.rules.description import check_description
from sgate.lint.rules.history import check_history
from sgate.lint.rules.host_change import check_host
from sgate.lint.rules.resources import check_resources
from sgate.lint.rules.submodules import check_submodules
from sgate.lint.rules.time_budget import check_times
from sgate.lint.rules.variables import check_literal, check_undefined
from sgate.lint.shell.commands import assignments_of, commands_in_quotes, commands_of
from sgate.lint.shell.script import Script, ScriptContext
from sgate.lint.shell.syntax import nodes_of
from sgate.model.finding import Finding, Severity
from sgate.yamlfile.node import YamlNode, has_entry


def check_jobs(jobs: Sequence[LintedJob], run_timeout_s: float | None) -> Iterator[Finding]:
    """The rules on each job's own keys."""
    any_gpus = any(linted.job.resources.gpus for linted in jobs)
    for linted in jobs:
        yield from check_times(linted, run_timeout_s)
        yield from check_resources(linted, any_gpus)
        yield from check_accounts(linted)
        yield from check_benchmark(linted)


def check_pipeline(
    jobs: Sequence[LintedJob], document: YamlNode, facts: LintFacts, name: str
) -> Iterator[Finding]:
    """The rules that look at several jobs together: those of a stage, or all. `name` is the pipeline's."""
    history = facts.history(name)
    for _, cells in groupby(sorted(jobs, key=lambda each: each.job.stage), lambda each: each.job.stage):
        yield from check_history(list(cells), history)
    earlier = {name for own in history.values() for sample in own for name in sample.job.resources.partitions}
    yield from check_description(jobs, document, earlier)
    yield from check_submodules(jobs, facts)


def check_script(script: Script, context: ScriptContext) -> Iterator[Finding]:
    """The rules on one shell script, and on the commands and assignments in it."""
    if not nodes_of(script.text):
        message = "The script is too long or too deeply nested for lint, so no rule has read it."
        fix = "Split it, or move it to a file."
        yield Finding("unread-script", Severity.NOTE, script.line_at(0), message, fix)
        return
    commands = commands_of(script.text, context.env)
    started = [*commands, *commands_in_quotes(commands, context.env)]
    yield from check_undefined(commands, script, context)
    yield from check_host(started, script, context)
    yield from devices.check_neuron(commands, script, context)
    for command in started:
        yield from parallel.check_command(command, script, context)
        yield from devices.check_container(command, script, context)
    for name, value, node in assignments_of(script.text, context.env):
        yield from check_variable(name, value, script.line_at(node.start_byte), context)


def check_env(
    env: Mapping[str, str | None], nodes: Sequence[YamlNode], context: ScriptContext
) -> Iterator[Finding]:
    """The rules on the entries of an `env`. Each is reported in the first of `nodes` that has it."""
    for name, value in env.items():
        if value and (node := next((node for node in nodes if has_entry(node.value, name)), None)):
            yield from check_variable(name, value, node.at(name).line, context)
            yield from check_literal(name, value, node.at(name).line, context)


def check_variable(name: str, value: str, line: int, context: ScriptContext) -> Iterator[Finding]:
    """The rules on a variable's value, whether a script or an `env` sets it."""
    yield from parallel.check_variable(name, value, line, context)
    yield from devices.check_variable(name, value, line, context)
