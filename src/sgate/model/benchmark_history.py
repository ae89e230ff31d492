"""The default branch's history of benchmarks: a point for each commit, and the drifts along them."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from sgate.protocol.benchmarks.records import BenchmarkReport, MetricResult

ACCEPT = "Accept-Benchmark"  # begins a line of a commit's message that makes the commit a job's base


@dataclass(frozen=True)
class BenchmarkPoint:
    """What a job measured at one commit of the default branch."""

    commit: str
    position: int  # one more than that of its first parent
    run: int
    passed: bool
    report: BenchmarkReport
    base: str = ""  # the earlier commit of the branch that it was compared with, if any
    base_position: int = 0

    @cached_property
    def results(self) -> dict[str, MetricResult]:
        return {each.metric.name: each for each in self.report.metrics}


@dataclass(frozen=True)
class Drift:
    """A loss beyond the threshold that came over several commits, none of which was found slower."""

    run: int  # which found it
    good: str
    bad: str
    good_position: int
    bad_position: int
    threshold: float
    losses: dict[str, float]  # of the worst few metrics, the greatest first, as shares of the value at `good`
    metric_count: int
    found: float = 0  # when


@dataclass(frozen=True)
class BenchmarkHistory:
    """What the points of one job on one type of hardware share, and their drifts."""

    key: str  # equal for the hardware types of one job: a digest of its project, file, parameters and name
    pipeline: str  # as `Run.history_name`
    job: str
    hardware: str
    branch: str
    path: str  # of the pipeline file, from the repository's top
    schedule: str | None = None  # which gave the parameters
    params: dict[str, str] = field(default_factory=dict)
    drifts: tuple[Drift, ...] = ()  # the latest few, the oldest first
