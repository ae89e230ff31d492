"""The rows of the pages that span many runs: lists of runs and failures, nodes' results, and usage."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from sgate.model.run import JobRun, Run


@dataclass(frozen=True)
class RunFilter:
    """What the list of runs is narrowed to. A field that is None matches every run."""

    repo: str | None = None
    pull_request: int | None = None
    branch: str | None = None
    state: str | None = None
    fingerprint: str | None = None
    before: int | None = None  # only runs with lower ids


@dataclass(frozen=True)
class RunSummary:
    """A run as one row of a list: how many of its jobs are in each state, and its worst failure."""

    run: Run
    job_states: dict[str, int]
    gravest: JobRun | None  # the job whose failure matters most


@dataclass(frozen=True)
class FailureGroup:
    """The jobs that failed with one fingerprint: how many, in how many runs, and the latest of them."""

    latest: JobRun
    jobs: int
    runs: int
    last_run: int
    first_seen: float
    last_seen: float


class NodeResult(NamedTuple):
    """How one attempt ended on one node."""

    run: int
    job: str
    attempt: int
    ended: float
    outcome: str  # as in Usage, or "bystander" if another node of the attempt is to blame


class Usage(NamedTuple):
    """The totals of the attempts in one partition that had one outcome."""

    cluster: str
    partition: str
    outcome: str  # "passed", "cancelled", "experiment" or a verdict's category
    attempts: int
    gpu_s: float
    node_s: float
    wait_s: float
