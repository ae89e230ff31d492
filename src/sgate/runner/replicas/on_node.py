"""The node tasks that make, update and remove the copy of a workspace on one of a job's further nodes."""

from __future__ import annotations

import json
import os
import signal
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from sgate.protocol.blobs import Blobs
from sgate.protocol.file_times import FileTimes
from sgate.protocol.full_disk import FullDisk
from sgate.protocol.layout import WorkDir
from sgate.protocol.result import Failure
from sgate.protocol.spec import Spec
from sgate.runner import node_task
from sgate.runner.failure import as_failure
from sgate.runner.replicas.changes import Replica
from sgate.runner.workspace import checkout, scratch

_STATE = ".replica.json"


@dataclass(frozen=True)
class ReplicaSpec:
    """What to check out, where, and with which times."""

    top: str
    root: str
    spec: Spec
    orders: tuple[float, ...]
    times: tuple[int, ...]


@dataclass(frozen=True)
class SyncRequest:
    """Asks a node to take in the changes of the nodes in `senders` or, without any, to send its own."""

    top: str
    files: str  # a node's name after this gives the file with its changes
    senders: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReplicaReply:
    """A node's answer to either."""

    has_files: bool = False  # a copy of its own, or changes to send
    clashes: tuple[str, ...] = ()
    failure: Failure | None = None
    full_disk: FullDisk | None = None


def keep_replica() -> int:
    """Checks out, and answers. Removes the copy at SIGTERM, or when standard input ends."""
    request = node_task.request(ReplicaSpec)
    folder = scratch.ScratchFolder(Path(request.top))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        node_task.answer(_fill(folder, request))
        sys.stdin.read()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        folder.remove()
    return 0


def sync_replica() -> int:
    request, node = node_task.request(SyncRequest), node_task.node_name()
    top = Path(request.top)
    try:
        stamps, sent = json.loads((top / _STATE).read_bytes())
        replica = Replica(top, {name: tuple(stamp) for name, stamp in stamps.items()}, sent)
        if request.senders:
            files = [Path(request.files + sender) for sender in request.senders if sender != node]
            reply = ReplicaReply(clashes=tuple(replica.receive(files)))
            replica.sent.clear()
        else:
            reply = ReplicaReply(replica.send(Path(request.files + node)))
        _save(top, replica)
    except OSError as error:
        reply = ReplicaReply(failure=as_failure(error, checkout.TAG))
    node_task.answer(replace(reply, full_disk=scratch.if_full(top, node)))
    return 0


def _fill(folder: scratch.ScratchFolder, request: ReplicaSpec) -> ReplicaReply:
    top, node = folder.top, node_task.node_name()
    try:
        folder.make()
    except OSError as error:
        is_the_first_nodes = os.path.isdir(top) and top.lstat().st_uid == os.geteuid()  # on a shared disk
        return ReplicaReply(
            failure=None if is_the_first_nodes else scratch.unusable(top, error, node).failure
        )
    try:
        blobs = Blobs(WorkDir(Path(request.spec.workdir)).blobs)
        checkout.check_out(blobs, request.spec, Path(request.root), FileTimes(request.orders, request.times))
        _save(top, Replica(top))
    except (OSError, ValueError) as error:
        return ReplicaReply(failure=scratch.checkout_failure(top, error, node))
    return ReplicaReply(has_files=True)


def _save(top: Path, replica: Replica) -> None:
    (top / _STATE).write_text(json.dumps([replica.stamps, replica.sent]))
