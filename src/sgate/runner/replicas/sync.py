"""`Replicas`: the runner's side of a workspace that lies on the disks of several nodes."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sgate.protocol.files import is_bookkeeping
from sgate.protocol.full_disk import FullDisk
from sgate.protocol.result import Cause, Failure
from sgate.protocol.spec import Spec
from sgate.runner.commands.launcher import Launcher
from sgate.runner.commands.running import Running
from sgate.runner.failure import Failed, config_error
from sgate.runner.job_environment import Node
from sgate.runner.replicas.changes import Replica
from sgate.runner.replicas.on_node import ReplicaReply, ReplicaSpec, SyncRequest
from sgate.runner.workspace.paths import Paths

TAG = "scratch"
_CLEANUP_S = 120


class Replicas:
    """Gives every node the workspace at the same path, and carries each one's changes to the others."""

    def __init__(self, spec: Spec, paths: Paths, launcher: Launcher) -> None:
        """Make it right after the checkout: what differs from that is sent with the first changes."""
        assert paths.scratch
        self._top, self._paths, self._launcher = paths.scratch.top, paths, launcher
        self.full_disk: FullDisk | None = None  # of a further node, when it last answered
        self._own = Replica(self._top)
        self._rounds = itertools.count(1)
        self._first, *others = launcher.allocation.nodes
        orders, times = zip(*paths.file_times.time_of.items()) if paths.file_times.time_of else ((), ())
        request = ReplicaSpec(str(self._top), str(paths.root), replace(spec, base=None), orders, times)
        running = launcher.start_node_task(TAG, "keep_replica", request, others, _CLEANUP_S, cwd="/")
        launcher.supervisor.containers.append(running)
        self._others = self._having_files(running, others)  # the rest see the first node's own folder

    def push(self) -> None:
        """Sends the first node's changes, such as the runner makes between commands, to the others."""
        self._sync([])

    def exchange(self) -> None:
        """Gives each node the changes of all the others."""
        self._sync(self._others)

    def _sync(self, asked: Sequence[Node]) -> None:
        if not self._others:
            return
        request = SyncRequest(str(self._top), f"{self._paths.exchange}/changes-{next(self._rounds)}-")
        running = self._start(request, asked) if asked else None
        senders = [self._first] * self._own.send(Path(request.files + self._first.name))
        senders += self._having_files(running, asked) if running else []
        request = replace(request, senders=tuple(node.name for node in senders))
        running = self._start(request, self._others) if senders else None
        clashes = self._own.receive(
            [Path(request.files + each.name) for each in senders if each != self._first]
        )
        if running:
            clashes += [name for reply in self._replies(running, self._others) for name in reply.clashes]
        for name in request.senders:
            os.unlink(request.files + name)
        if clash := min((name for name in clashes if not is_bookkeeping(name)), default=""):
            # To keep one could hide the failure that another node has reported in it.
            name = os.path.relpath(self._top / clash, self._paths.workspace)
            message = f"Several nodes wrote different contents to {name}, each in its own scratch folder."
            raise config_error(TAG, message, "Put $SGATE_RANK or $SGATE_NODE in the file's name.")

    def _start(self, request: SyncRequest, nodes: Sequence[Node]) -> Running:
        return self._launcher.start_node_task(TAG, "sync_replica", request, nodes, cwd="/")

    def _having_files(self, running: Running, nodes: Sequence[Node]) -> list[Node]:
        return [node for node, reply in zip(nodes, self._replies(running, nodes)) if reply.has_files]

    def _replies(self, running: Running, nodes: Sequence[Node]) -> list[ReplicaReply]:
        """Waits for each node's answer. Raises `Failed` if one has failed, or ended without."""

        def settled() -> bool:
            return all(
                answer or rank in running.exit_codes
                for rank, answer in enumerate(running.answers(ReplicaReply))
            )

        self._launcher.supervisor.wait(TAG, settled)
        replies, answers = [], running.answers(ReplicaReply)
        self.full_disk = next((each.full_disk for each in answers if each and each.full_disk), None)
        for node, reply in zip(nodes, answers):
            if not reply:
                message = f"The workspace could not be copied to {node.name}."
                raise Failed(Failure(Cause.PREFLIGHT, TAG, message, nodes=(node.name,)))
            if reply.failure:
                raise Failed(reply.failure)
            replies.append(reply)
        return replies
