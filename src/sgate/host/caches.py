"""The engine's calls on the caches in a work directory, and on the attempts that look into one."""

from __future__ import annotations

from pathlib import Path

from sgate.protocol import caches
from sgate.protocol.layout import WorkDir
from sgate.protocol.testing.queue import Queue


def evict(workdir: WorkDir, limit_bytes: int, unused_s: float, dry_run: bool) -> int:
    """Remove the caches that were unused for this long or exceed the limit. Returns the bytes freed."""
    return caches.evict(workdir.caches, limit_bytes, unused_s, dry_run)


def drop_results(job: Path, attempts: list[int]) -> None:
    """Remove what these attempts of a job without `tests` read from their JUnit files."""
    for attempt in attempts:
        Queue(job).journal(attempt).path.unlink(missing_ok=True)
