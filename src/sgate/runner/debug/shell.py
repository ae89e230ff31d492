"""`runner.pyz shell`: a shell or a command in the environment and container of an attempt that is held."""

from __future__ import annotations

import hashlib
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sgate.protocol import codec
from sgate.protocol.codec import stored_as
from sgate.protocol.layout import AttemptDir
from sgate.protocol.spec import Spec
from sgate.runner.failure import shell_code
from sgate.runner.spawn import container
from sgate.runner.spawn.container import ContainerEntry
from sgate.runner.spawn.spec import ProcessSpec, host_environment
from sgate.runner.spawn.srun import srun_environment
from sgate.runner.workspace.paths import CONTAINER_EXCHANGE


@dataclass(frozen=True)
class ShellSpec:
    """What a held attempt sends to `sgate shell`: the process to start, and the container to start it in."""

    process: ProcessSpec = field(metadata=stored_as("task"))  # its argv takes the command after it
    entry: ContainerEntry | None = field(metadata=stored_as("door"))
    exchange: str = ""


def address(token: str) -> str:
    """The held attempt's socket address. It is abstract: on no disk, and gone with its process."""
    return f"\0sgate-shell-{hashlib.sha256(token.encode()).hexdigest()}"


def is_same_user(peer: socket.socket) -> bool:
    _, user, _ = struct.unpack("iII", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(user == os.getuid())


def open_shell(folder: AttemptDir, command: Sequence[str]) -> int:
    """Runs `command`, or bash, in the held attempt, and returns its exit code."""
    try:
        shell = _fetch_shell_spec(codec.loads(Spec, folder.spec.read_bytes()).token)
    except (OSError, ValueError):
        print("sgate: this job is not kept, or no longer; run it again with --debug.", file=sys.stderr)
        return 2
    process = replace(shell.process, argv=(*shell.process.argv, *(command or ["bash"])))
    variables = {**process.variables, **({"TERM": os.environ["TERM"]} if "TERM" in os.environ else {})}
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the shell
    if not (entry := shell.entry):
        cwd = process.cwd if os.path.isdir(process.cwd) else variables.get("SGATE_WORKSPACE") or "/"
        return shell_code(subprocess.call(process.argv, env=host_environment(process, variables), cwd=cwd))
    # Standard input is the terminal, so the variables go through a file that lasts until it is read.
    with tempfile.NamedTemporaryFile(dir=shell.exchange or folder.exchange) as file:
        path = f"{CONTAINER_EXCHANGE}/{os.path.basename(file.name)}"
        file.write(container.script(process, f"{container.exports(variables)}\n: >{path}", streams=""))
        file.flush()
        enter = entry.enter_terminal if sys.stdin.isatty() else (*entry.enter, *entry.one_task)
        env = srun_environment() if entry.is_srun else {**os.environ, **process.inherited}
        return shell_code(subprocess.call([*enter, *container.argv(f"<{path}")], env=env, cwd="/"))


def _fetch_shell_spec(token: str) -> ShellSpec:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address(token))
        if not is_same_user(connection):
            raise PermissionError
        return codec.loads(ShellSpec, connection.makefile("rb").read())
