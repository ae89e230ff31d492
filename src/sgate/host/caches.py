"""The engine's calls on the caches in a work directory, and on the attempts that look into one."""

from __future__ import annotations

from pathlib import Path

from sgate.protocol import caches
from sgate.protocol.layout import WorkDir
from sgate.protocol.testing.queue import Queue


def evict(workdir: WorkDir, limit_bytes: int, unused_s: float, dry_run: bool) -> int:
    """Remove the caches that were unused for this long or exceed the limit. Returns the bytes freed."""
    return caches.evict(workdir.caches, limit_bytes, unused_s, dry_run)


def keep_results(job: Path, kept: int, dropped: list[int]) -> None:
    """Let one attempt's test results count, even if its tests went back to the queue, and remove others'."""
    queue = Queue(job)
    (queue.root / "released" / str(kept)).unlink(missing_ok=True)
    for attempt in dropped:
        queue.journal(attempt).path.unlink(missing_ok=True)
