"""All the rules on one script."""

from __future__ import annotations

from sgate.lint.shell import devices, parallel
from sgate.lint.shell.commands import commands_in_quotes, commands_of, settings_of
from sgate.lint.shell.host_change import check_host
from sgate.lint.shell.script import Script, Setting
from sgate.lint.shell.syntax import nodes_of
from sgate.lint.shell.variables import check_variables
from sgate.model.finding import Finding, Severity


def check_script(script: Script, setting: Setting) -> list[Finding]:
    if not nodes_of(script.text):
        message = "The script is too long or too deeply nested for lint, so no rule has read it."
        return [
            Finding(
                "unread-script", Severity.NOTE, script.line_at(0), message, "Split it, or move it to a file."
            )
        ]
    commands = commands_of(script.text, setting.env)
    started = [*commands, *commands_in_quotes(commands, setting.env)]
    findings = [
        *check_variables(commands, script, setting),
        *check_host(started, script, setting),
        *devices.check_neuron(commands, script, setting),
    ]
    for command in started:
        findings += parallel.check_command(command, script, setting)
        findings += devices.check_container(command, script, setting)
    for name, value, node in settings_of(script.text, setting.env):
        findings += check_variable(name, value, script.line_at(node.start_byte), setting)
    return findings


def check_variable(name: str, value: str, line: int, setting: Setting) -> list[Finding]:
    """For one that a script or an `env` sets."""
    return [
        *parallel.check_variable(name, value, line, setting),
        *devices.check_variable(name, value, line, setting),
    ]
