"""What engine and runner tell each other about the folders that a job keeps from run to run."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class CacheReport:
    """What an attempt did with its caches."""

    restored: tuple[str, ...] = ()  # the archives, by their names in the work directory's `caches`
    warnings: tuple[str, ...] = ()
