"""What it means for a job when a call to its cluster fails."""

from __future__ import annotations

from sgate.cluster.transport.interface import Misconfigured
from sgate.engine.policy.verdict import UNREACHABLE, WORKDIR, known
from sgate.model import kinds
from sgate.model.errors import MAKE_ROOM
from sgate.model.verdict import Category, Verdict
from sgate.protocol import locks
from sgate.protocol.files import NO_ROOM


def unavailable(cluster: str, error: Exception) -> Verdict:
    """The verdict for a job that was given up because its cluster could not be used."""
    fix = f"Check it with `sgate doctor --cluster {cluster}`."
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        return known(
            Category.INFRA, kinds.DISK_FULL, f"The work directory of {cluster} is full: {error}.", MAKE_ROOM
        )
    if isinstance(error, OSError) and error.errno in locks.UNSUPPORTED:
        return known(Category.CONFIG, "cluster", f"Cannot use {cluster}: {error.filename}: {error.strerror}.")
    if isinstance(error, PermissionError | Misconfigured):
        return known(Category.CONFIG, "cluster", f"Cannot use {cluster}: {error}.", fix)
    if isinstance(error, OSError):
        return known(Category.INFRA, WORKDIR, f"Cannot use the job's files on {cluster}: {error}.", fix)
    return known(Category.INFRA, UNREACHABLE, f"Cannot submit to {cluster}: {error}.", fix)
