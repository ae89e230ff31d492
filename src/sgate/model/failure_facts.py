"""What triage is told about a failure besides its log."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Facts:
    """What the scheduler and the runner know of a failed job, such as its exit code and memory use."""

    failed: bool = False  # known to have failed, so the verdict is never `none`
    slurm_state: str | None = None  # such as NODE_FAIL; OUT_OF_MEMORY if any of its steps was
    exit_code: int | None = None  # 128 + N for signal N
    nodes: tuple[str, ...] = ()
    step: str | None = None  # the step, or "service:NAME", whose failure ended the attempt
    stopped_for: Literal["silence", "step-timeout", "time-limit"] | None = None
    limit_s: float | None = None  # the limit that stopped it
    memory_used_mb: int | None = None
    memory_limit_mb: int | None = None
    failed_tests: tuple[str, ...] = ()
    only_test: str | None = None  # the failed test to explain, whatever else the log shows
    may_guess: bool = True  # a category, for an error that no signature knows
    has_services: bool = False
    script: str = ""  # what the failed step runs, to tell whom it calls
