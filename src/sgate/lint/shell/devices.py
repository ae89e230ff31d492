"""`device-index` and `neuron-cores`: processes that take devices which are not theirs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from sgate.lint.shell.commands import ShellCommand
from sgate.lint.shell.script import Script, Setting
from sgate.lint.shell.syntax import ancestors
from sgate.model.finding import Finding, Severity
from sgate.runner.devices.visibility import GPU_VARIABLES, NEURON_CORES, NEURON_COUNT

_PROCESS_COUNTS = {
    **dict.fromkeys(("mpirun", "mpiexec"), "-n -np --np -N -npernode --npernode -ppn"),
    "srun": "-n --ntasks --ntasks-per-node",
    "pytest": "-n --numprocesses",
    "ctest": "-j --parallel",
}
_DOCKER_GPUS = re.compile(r"""--gpus[ =][\\"']*(device=\d+(,\d+)*)[\\"']*( |$)""")
_MOST_COMMANDS = 500  # they are compared in pairs
_LOOPS = ("for_statement", "c_style_for_statement", "while_statement")


def check_variable(name: str, value: str, line: int, setting: Setting) -> Iterator[Finding]:
    if name in GPU_VARIABLES and re.fullmatch(r"\d+(, ?\d+)*", value) and not setting.whole_node:
        fix = f"Leave it as Slurm set it, pick entries of ${name}, or use `ranks: per-gpu`."
        yield _by_index(f"{name}={value}", line, fix)


def check_container(command: ShellCommand, script: Script, setting: Setting) -> Iterator[Finding]:
    found = command.name in ("docker", "podman") and _DOCKER_GPUS.search(" ".join(command.arguments))
    if found and not setting.whole_node:
        fix = "Use `image`, whose container gets the job's own GPUs."
        yield _by_index(f"`--gpus {found[1]}`", script.line_at(command.node.start_byte), fix)


def _by_index(what: str, line: int, fix: str) -> Finding:
    message = f"{what} names devices by index, but Slurm may grant others, and these to another job."
    return Finding("device-index", Severity.WARNING, line, message, fix)


def limits_cores(script: Script, setting: Setting) -> bool:
    return any(name in setting.env or name in script.text for name in (NEURON_CORES, NEURON_COUNT))


def check_neuron(commands: Sequence[ShellCommand], script: Script, setting: Setting) -> Iterator[Finding]:
    if not setting.neuron or limits_cores(script, setting):
        return
    commands = commands[:_MOST_COMMANDS]
    users = [command for command in commands if may_use_devices(command)]
    for command in commands:
        line = script.line_at(command.node.start_byte)
        count = command.option(*_PROCESS_COUNTS.get(command.name, "").split()) or ""
        if count in ("auto", "logical") or (re.fullmatch("[0-9]{1,9}", count) and int(count) > setting.nodes):
            yield shared_cores(line, f"{command.name} starts several processes on a node")
        elif command in users and _has_company(command, users, commands):
            yield shared_cores(line, f"{command.name} runs in the background beside another process")


def shared_cores(line: int, how: str) -> Finding:
    message = f"{how}, and each Neuron process claims every core."
    return Finding("neuron-cores", Severity.WARNING, line, message, f"Set {NEURON_COUNT}=1, or use `ranks`.")


def may_use_devices(command: ShellCommand) -> bool:
    """The project's own programs and Python may; the system's tools do not."""
    if command.name.startswith("python"):
        return not {"pip", "venv", "http.server"}.intersection(command.arguments[:2])
    is_own = "/" in command.path and not command.path.startswith(("/bin/", "/usr/bin/"))
    return (is_own or bool(re.search("perftest|pytest|nccom", command.name))) and not any(
        name.startswith("python") for name in command.through
    )


def _has_company(
    command: ShellCommand, users: Sequence[ShellCommand], commands: Sequence[ShellCommand]
) -> bool:
    around = [command.node, *ancestors(command.node)]
    if not any(node.next_sibling and node.next_sibling.type == "&" for node in around):
        return False
    start = command.node.start_byte
    waits = [
        each.node.start_byte for each in commands if each.name == "wait" and each.node.start_byte > start
    ]
    end = min(waits, default=around[-1].end_byte)
    repeats = any(node.type in _LOOPS and node.end_byte <= end for node in around)
    return repeats or any(start < each.node.start_byte < end for each in users)
