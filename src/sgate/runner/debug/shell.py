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
from dataclasses import dataclass, replace

from sgate.protocol import codec
from sgate.protocol.layout import AttemptDir
from sgate.protocol.spec import Spec
from sgate.runner.spawn import container
from sgate.runner.spawn.container import ContainerEntry
from sgate.runner.spawn.spec import ProcessSpec, host_environment
from sgate.runner.spawn.srun import srun_environment
from sgate.runner.workspace.paths import CONTAINER_EXCHANGE


@dataclass(frozen=True)
class ShellSpec:
    task: ProcessSpec  # its argv takes the command as further arguments
    door: ContainerEntry | None


def address(token: str) -> str:
    """An abstract one: it is on no disk, and ends with its process."""
    return f"\0sgate-shell-{hashlib.sha256(token.encode()).hexdigest()}"


def is_same_user(peer: socket.socket) -> bool:
    _, user, _ = struct.unpack("iII", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(user == os.getuid())


def open_shell(folder: AttemptDir, command: Sequence[str]) -> int:
    try:
        invitation = _fetch_invitation(codec.loads(Spec, folder.spec.read_bytes()).token)
    except (OSError, ValueError):
        print("sgate: this job is not kept, or no longer; run it again with --debug.", file=sys.stderr)
        return 2
    task = replace(invitation.task, argv=(*invitation.task.argv, *(command or ["bash"])))
    variables = {**task.variables, **({"TERM": os.environ["TERM"]} if "TERM" in os.environ else {})}
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the shell
    if not (door := invitation.door):
        cwd = task.cwd if os.path.isdir(task.cwd) else folder.workspace
        return _call(task.argv, host_environment(task, variables), cwd)
    # Standard input is the terminal, so the variables go through a file that lasts until it is read.
    with tempfile.NamedTemporaryFile(dir=folder.exchange) as file:
        path = f"{CONTAINER_EXCHANGE}/{os.path.basename(file.name)}"
        file.write(container.script(task, f"{container.exports(variables)}\n: >{path}", streams=""))
        file.flush()
        enter = door.enter_terminal if sys.stdin.isatty() or door.is_srun else door.enter
        env = srun_environment() if door.is_srun else {**os.environ, **task.inherited}
        return _call([*enter, *container.argv(f"<{path}")], env, "/")


def _fetch_invitation(token: str) -> ShellSpec:
    with socket.socket(socket.AF_UNIX) as holder:
        holder.connect(address(token))
        if not is_same_user(holder):
            raise PermissionError
        return codec.loads(ShellSpec, holder.makefile("rb").read())


def _call(argv: Sequence[str], env: dict[str, str], cwd: str | os.PathLike[str]) -> int:
    code = subprocess.call(argv, env=env, cwd=cwd)
    return code if code >= 0 else 128 - code
