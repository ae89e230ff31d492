"""`device-index` and `neuron-cores`: processes that take devices which are not theirs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sgate.lint.linted_job import JobScript, LintedJob
from sgate.lint.shell.commands import ShellCommand, commands_of
from sgate.lint.shell.script import Script, ScriptContext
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
_MAX_COMMANDS = 500  # they are compared in pairs
_LOOPS = ("for_statement", "c_style_for_statement", "while_statement")


def check_variable(name: str, value: str, line: int, context: ScriptContext) -> Iterator[Finding]:
    """Reports a variable such as CUDA_VISIBLE_DEVICES that is set to fixed indexes, on a shared node."""
    if name in GPU_VARIABLES and re.fullmatch(r"\d+(, ?\d+)*", value) and not context.whole_node:
        fix = f"Leave it as Slurm set it, pick entries of ${name}, or use `ranks: per-gpu`."
        yield _by_index(f"{name}={value}", line, fix)


def check_container(command: ShellCommand, script: Script, context: ScriptContext) -> Iterator[Finding]:
    """Reports `docker run --gpus device=N` on a shared node."""
    found = command.name in ("docker", "podman") and _DOCKER_GPUS.search(" ".join(command.arguments))
    if found and not context.whole_node:
        fix = "Use `image`, whose container gets the job's own GPUs."
        yield _by_index(f"`--gpus {found[1]}`", script.line_at(command.node.start_byte), fix)


def check_neuron(
    commands: Sequence[ShellCommand], script: Script, context: ScriptContext
) -> Iterator[Finding]:
    """Reports a script that starts several Neuron processes on a node without limiting their cores."""
    if not context.neuron or _limits_cores(script, context):
        return
    commands = commands[:_MAX_COMMANDS]
    users = [command for command in commands if _may_use_devices(command)]
    for command in commands:
        line = script.line_at(command.node.start_byte)
        count = command.option(*_PROCESS_COUNTS.get(command.name, "").split()) or ""
        if count in ("auto", "logical") or (re.fullmatch("[0-9]{1,9}", count) and int(count) > context.nodes):
            yield _shared_cores(line, f"{command.name} starts several processes on a node")
        elif command in users and _runs_beside_another(command, users, commands):
            yield _shared_cores(line, f"{command.name} runs in the background beside another process")


def check_services(linted: LintedJob, context: ScriptContext) -> Iterator[Finding]:
    """Reports Neuron processes that share a node because a service runs beside steps and later services."""
    running: dict[int, list[JobScript]] = {}
    for script in linted.scripts:
        if script.kind not in ("service", "step", "tests", "benchmark"):
            continue
        if script.kind != "tests" and not any(map(_may_use_devices, commands_of(script.source.text, {}))):
            continue
        together = [*running.get(script.node, []), script]
        for member in together if len(together) > 1 else ():
            limits = _limits_cores(member.source, replace(context, env={**context.env, **member.env}))
            if not limits and not member.ranks:
                yield _shared_cores(member.source.line_at(0), "A service and another process share a node")
                break
        if script.kind == "service":
            running[script.node] = together


def _by_index(what: str, line: int, fix: str) -> Finding:
    message = f"{what} names devices by index, but Slurm may grant others, and these to another job."
    return Finding("device-index", Severity.WARNING, line, message, fix)


def _limits_cores(script: Script, context: ScriptContext) -> bool:
    return any(name in context.env or name in script.text for name in (NEURON_CORES, NEURON_COUNT))


def _shared_cores(line: int, how: str) -> Finding:
    message = f"{how}, and each Neuron process claims every core."
    return Finding("neuron-cores", Severity.WARNING, line, message, f"Set {NEURON_COUNT}=1, or use `ranks`.")


def _may_use_devices(command: ShellCommand) -> bool:
    """Whether a command may open a device: the project's programs and Python may, the system's tools not."""
    if command.name.startswith("python"):
        return not {"pip", "venv", "http.server"}.intersection(command.arguments[:2])
    is_own = "/" in command.path and not command.path.startswith(("/bin/", "/usr/bin/"))
    is_python_module = any(name.startswith("python") for name in command.through)
    return not is_python_module and (is_own or bool(re.search("perftest|pytest|nccom", command.name)))


def _runs_beside_another(
    command: ShellCommand, users: Sequence[ShellCommand], commands: Sequence[ShellCommand]
) -> bool:
    """Whether the command runs in the background while it, or another of `users`, starts again."""
    around = [command.node, *ancestors(command.node)]
    if not any(node.next_sibling and node.next_sibling.type == "&" for node in around):
        return False
    start = command.node.start_byte
    waits = (other.node.start_byte for other in commands if other.name == "wait")
    end = min((offset for offset in waits if offset > start), default=around[-1].end_byte)
    repeats = any(node.type in _LOOPS and node.end_byte <= end for node in around)
    return repeats or any(start < other.node.start_byte < end for other in users)
