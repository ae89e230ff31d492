"""The first thing that runs in a container: a bash script, read from standard input.

It sets the variables, so that none is in an argument or a file, and every runtime treats them alike.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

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
    """The way into a container."""

    enter: tuple[str, ...]  # runs its arguments there, with standard input
    enter_terminal: tuple[str, ...]
    devices: tuple[str, ...] = ()  # if they go by other names inside
    passes_pmi: bool = True  # the socket through which Slurm joins MPI ranks
    is_srun: bool = False  # `enter` is an srun, and starts all the ranks itself


def argv(redirection: str = "") -> tuple[str, ...]:
    """Reads `script` and runs it."""
    return (
        "bash",
        "--noprofile",
        "--norc",
        "-c",
        f"""IFS= read -r -d '' _sgate {redirection}; eval "$_sgate" """,
    )


def exports(variables: Mapping[str, str | None]) -> str:
    return "\n".join(
        f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
        for name, value in variables.items()
        if _is_settable(name)
    )


def unless_replaced(passed_in: Mapping[str, str]) -> str:
    """Unsets the host's folders, where a runtime passes all variables in, and the image has not set them."""
    return "\n".join(
        f'[ "${{{name}-}}" != {shlex.quote(passed_in[name])} ] || unset {name}'
        for name in ("LD_LIBRARY_PATH", "TMPDIR")
        if name in passed_in
    )


def script(task: ProcessSpec, assignments: str, streams: str = _ONE_OUTPUT) -> bytes:
    """`assignments` beat the image's variables, and those beat the inherited ones."""
    lines = [
        f'[ -n "${{{name}+set}}" ] || export {name}={shlex.quote(value)}'
        for name, value in task.inherited.items()
        if _is_settable(name) and not _OF_THE_HOST.fullmatch(name)
    ]
    lines += ['[ -w "$HOME" ] || export HOME=/tmp', assignments]
    if task.library_path:
        folders = shlex.quote(":".join(task.library_path))
        lines.append(f'export LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}"{folders}')
    lines.append("set --")
    if task.line_buffered:  # Docker and Podman put a pipe between the terminal and the command
        lines.append("[ -t 1 ] || ! command -v stdbuf >/dev/null || set -- stdbuf -oL")
    # $BASH, because the job may have set a PATH without it.
    lines += [
        f"cd {shlex.quote(task.cwd)} || exit",
        f'exec "$@" "$BASH" {shlex.join(task.argv[1:])} {streams}',
    ]
    return os.fsencode("\n".join(lines)) + b"\0"


def _is_settable(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(name)) and name not in _READ_ONLY
