"""Keeps a failed attempt's allocation for `sgate shell`.

The shell's environment holds secrets, so it is handed out through a socket and not through a file.
"""

from __future__ import annotations

import contextlib
import socket
import time
from dataclasses import replace
from typing import Callable

from sgate.protocol import codec
from sgate.protocol.durations import format_duration
from sgate.runner import clock
from sgate.runner.commands.command import Command
from sgate.runner.debug.shell import ShellSpec, address, is_same_user
from sgate.runner.failure import Failed
from sgate.runner.limits import ulimits
from sgate.runner.session import Session

TAG = "debug"
_TEARDOWN_S = 5  # of the allocation's time


def hold(session: Session, publish: Callable[[float], None]) -> bool:
    """Serves shells until the hold's time is up or the job is cancelled. Returns whether it held at all.

    If so, it has first called `publish` with the time at which the hold would end.
    """
    limits = session.limits
    hold_s = min(session.spec.debug_hold_s, limits.allocation_left_s() - _TEARDOWN_S)
    if limits.termination.signal or hold_s <= 0:
        return False
    with socket.socket(socket.AF_UNIX) as server:
        try:
            shell = codec.dumps(_shell_spec(session)).encode()
            server.bind(address(session.spec.token))
        except (Failed, OSError) as error:
            session.note(TAG, f"the job cannot be kept for a shell: {error}")
            return False
        server.listen()
        server.setblocking(False)
        session.note(TAG, f"the job is kept for {format_duration(hold_s)}")
        publish(time.time() + hold_s)
        deadline = clock.now() + hold_s
        while clock.now() < deadline and not limits.termination.signal:
            _answer(server, shell)
            session.supervisor.loop.run_once()
    return True


def _shell_spec(session: Session) -> ShellSpec:
    """A shell on the first node, with the image and the variables of the command that failed."""
    failed = session.failed_command or Command(TAG, "")
    command = Command(TAG, "", failed.env, failed.image, setup=failed.setup)
    session.limits.may_use_margin = True
    entries = session.container_entries(command)
    spec, _ = session.launcher.prepare(command, entries)
    setups = session.launcher.setups.shell_prefix(command)
    spec = replace(spec, argv=(*ulimits.setter(session.spec.work.ulimits), *setups))
    return ShellSpec(spec, next(iter(entries.values()), None), str(session.exchange))


def _answer(server: socket.socket, shell: bytes) -> None:
    with contextlib.suppress(OSError), server.accept()[0] as client:
        client.settimeout(5)
        if is_same_user(client):
            client.sendall(shell)
