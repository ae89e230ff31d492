"""The engine's side of a job's test queue."""

from __future__ import annotations

from pathlib import Path

from sgate.protocol.testing.merge import merge
from sgate.protocol.testing.queue import Queue


def is_drained(job: Path) -> bool:
    return Queue(job).state().drained


def release(job: Path, attempt: int, failures_too: bool) -> None:
    Queue(job).release(attempt, failures_too=failures_too)


def write_report(job: Path, excused: dict[str, str]) -> Path:
    from sgate.protocol.junit import write_junit  # slow to import

    return write_junit(job, merge(job), excused)
