"""Starts a rank inside a container, by means of a bash script that is read from standard input.

The script sets the variables, so that none is in an argument or a file, and every runtime treats them alike.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from sgate.runner.devices.visibility import GPU_VARIABLES
from sgate.runner.spawn.spec import ProcessSpec

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_ONE_OUTPUT = "</dev/null 2>&1"  # Docker and Podman would mix two, even in the middle of a line
_READ_ONLY = {"BASHOPTS", "BASH_VERSINFO", "EUID", "PPID", "SHELLOPTS", "UID"}
# The caller's values of these describe the host's software, and would break the image's.
_OF_THE_HOST = re.compile(
    r".*(PATH|_HOME|_ROOT|_PREFIX|DIRS?)|(LD|LC|XDG|CONDA|LMOD|MODULES?|APPTAINER|SINGULARITY|ENROOT|BASH)_.*"
    r"|HOME|SHELL|ENV|LANG|CC|CXX|FC|PYTHONHOME|VIRTUAL_ENV|TMP|TEMP|.*_CA_BUNDLE|SSL_CERT_FILE"
)


@dataclass(frozen=True)
class ContainerEntry:
    """The command lines that run a program inside a started container, and what works there."""

    enter: tuple[str, ...]  # runs its arguments there, with standard input
    enter_terminal: tuple[str, ...]
    devices: tuple[str, ...] = ()  # the job's GPUs, if they have other names inside
    passes_pmi: bool = True  # the socket through which Slurm joins MPI ranks
    is_srun: bool = False  # `enter` is an srun, and starts all the ranks itself
    one_task: tuple[str, ...] = ()  # that srun's options for one process on this node


def argv(redirection: str = "") -> tuple[str, ...]:
    """The bash command line that reads a `script` and runs it. It fails unless the script arrives whole."""
    read_and_run = f"""IFS= read -r -d '' _sgate {redirection} && eval "$_sgate" """
    return ("bash", "--noprofile", "--norc", "-c", read_and_run)


def exports(variables: Mapping[str, str | None]) -> str:
    """Bash lines that set these variables, or unset those that are None."""
    return "\n".join(
        f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
        for name, value in variables.items()
        if _is_settable(name)
    )


def unless_replaced(passed_in: Mapping[str, str]) -> str:
    """Bash lines that unset the host's folders, unless the image has set those variables anew.

    They are for a runtime that passes all variables in.
    """
    return "\n".join(
        f'[ "${{{name}-}}" != {shlex.quote(value)} ] || unset {name}'
        for name, value in passed_in.items()
        if _is_settable(name) and _OF_THE_HOST.fullmatch(name) and name not in ("PATH", "HOME", "SHELL")
    )


def script(spec: ProcessSpec, assignments: str, streams: str = _ONE_OUTPUT) -> bytes:
    """The script that sets the variables, changes folder and runs the spec's command.

    `assignments` override the image's variables, and those override the inherited ones.
    """
    lines = [
        f'[ -n "${{{name}+set}}" ] || export {name}={shlex.quote(value)}'
        for name, value in spec.inherited.items()
        if _is_settable(name) and not _OF_THE_HOST.fullmatch(name)
    ]
    lines += ['[ -w "$HOME" ] || export HOME=/tmp']
    if _ranks_have_own_devices(spec):  # pyxis and enroot set it for PyTorch, which picks its device by it
        lines.append('[ -z "${LOCAL_RANK-}" ] || LOCAL_RANK=0')
    lines.append(assignments)
    if spec.library_path:
        folders = shlex.quote(":".join(spec.library_path))
        lines.append(f'export LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}"{folders}')
    lines.append("set --")
    if spec.line_buffered:  # Docker and Podman put a pipe between the terminal and the command
        lines.append("[ -t 1 ] || ! command -v stdbuf >/dev/null || set -- stdbuf -oL")
    lines.append(f"cd {shlex.quote(spec.cwd)} || exit")
    # $BASH, because the job may have set a PATH without it.
    lines.append(f'exec "$@" "$BASH" {shlex.join(spec.argv[1:])} {streams}')
    return os.fsencode("\n".join(lines)) + b"\0"


def _ranks_have_own_devices(spec: ProcessSpec) -> bool:
    """Whether ranks on one node see different GPUs, so that each has its own as device 0."""
    seen = {(rank.node, *map(rank.variables.get, GPU_VARIABLES)) for rank in spec.ranks}
    return len(seen) > len({rank.node for rank in spec.ranks})


def _is_settable(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(name)) and name not in _READ_ONLY
