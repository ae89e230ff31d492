"""The engine's calls on the queue of tests that a job's shards share."""

from __future__ import annotations

from pathlib import Path

from sgate.protocol.testing.merge import merge
from sgate.protocol.testing.queue import Queue


def is_drained(job: Path) -> bool:
    return Queue(job).state().drained


def release(job: Path, attempt: int, failures_too: bool, passes_too: bool) -> None:
    """Put an attempt's unfinished tests back in the queue, and its failed or other ones if asked."""
    Queue(job).release(attempt, failures_too=failures_too, passes_too=passes_too)


def write_report(job: Path, excused: dict[str, str]) -> Path:
    """Merge the shards' results into the job's JUnit report, and return its path."""
    from sgate.protocol.junit import write_junit  # slow to import

    return write_junit(job, merge(job), excused)
