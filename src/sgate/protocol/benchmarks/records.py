"""A job's benchmark as the pipeline file states it, and what measuring it showed."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import Enum

BENCHMARK_TAG = "benchmark"  # its name as a step, and its tag in the log
FORMATS = (
    "google-benchmark",
    "pytest-benchmark",
    "nccl-tests",
    "osu",
    "ucx-perftest",
    "nixlbench",
    "nvbench",
    "json",
)


@dataclass(frozen=True)
class Benchmark:
    """A stage's `benchmark`: the command that measures, how to read its output, and what fails the job."""

    run: str
    format: str  # one of FORMATS
    file: str | None = None  # in the workspace. None is the command's standard output
    threshold: float = 0.05  # the loss that fails the job, as a share of the base's value
    budget_s: float = 600  # for the warm-up and all pairs
    metrics: tuple[str, ...] = ()  # globs of the names that gate; empty is all
    # The rest are as a step's.
    env: dict[str, str | None] = field(default_factory=dict)
    timeout_s: float | None = None  # of one run of the command
    image: str | None = None
    node: int = 0
    ranks: str | None = None
    mpi: str | None = None
    all_devices: bool = False


class Better(str, Enum):
    """The direction in which a metric improves."""

    LOWER = "lower"
    HIGHER = "higher"

    @property
    def sign(self) -> int:
        """The factor that makes a ratio's logarithm positive for a loss."""
        return 1 if self is Better.LOWER else -1

    def loss(self, ratio: float) -> float:
        """How much worse a ratio of change to base is, as a share of the base's value. A gain is negative."""
        return ratio - 1 if self is Better.LOWER else 1 - ratio

    def log_loss(self, loss: float) -> float:
        """A loss, given as a share of the base's value, as such a logarithm. No rate can lose it all."""
        return self.sign * math.log1p(self.sign * loss) if self.sign * loss > -1 else math.inf * loss


@dataclass(frozen=True)
class Metric:
    """One quantity that a benchmark prints, such as the latency at one message size."""

    name: str  # unique in its benchmark
    unit: str
    better: Better
    curve: str = ""  # shared by the metrics that differ only in `size`
    size: int | None = None  # its place on the curve: a message's bytes, or a problem's size


@dataclass(frozen=True)
class Measurement:
    """A metric's value in one run of the benchmark's command. It is finite, and not negative."""

    metric: Metric
    value: float
    companion_of: str = ""  # for a further column of a row, such as a tail latency: the row's own metric


class MetricOutcome(str, Enum):
    """What comparing a metric with the base showed, the worst first."""

    SLOWER = "slower"  # a loss beyond the threshold is shown, and confirmed by fresh pairs
    UNDECIDED = "undecided"
    SAME = "same"  # a loss beyond the threshold is ruled out
    FASTER = "faster"  # so too, and a gain beyond the threshold is shown
    NEW = "new"  # there is nothing to compare it with


@dataclass(frozen=True)
class MetricResult:
    """A metric's values on both sides, and its outcome. All numbers are finite."""

    metric: Metric
    outcome: MetricOutcome
    change: float  # the typical value, in the metric's unit
    base: float | None = None
    ratio: float | None = None  # change / base, whichever direction is better
    low: float | None = None  # the ratio's interval; None where it has no bound
    high: float | None = None
    pairs: int = 0
    gates: bool = True  # whether `metrics` names it. The others are only shown
    noise: float | None = None  # the spread of one measurement, as a share of its value
    pairs_needed: int | None = None  # if undecided: about how many in all would decide it, if any number does

    @property
    def loss(self) -> float | None:
        """The `Better.loss` of its ratio, if it was compared."""
        return None if self.ratio is None else self.metric.better.loss(self.ratio)


@dataclass(frozen=True)
class BenchmarkReport:
    """All that an attempt measured. Without a base, every metric is `new`."""

    metrics: tuple[MetricResult, ...]  # in the order of the output
    threshold: float
    hardware: str = ""  # the nodes' number, processors and devices: equal where numbers can be compared
    pairs: int = 0
    pair_s: float = 0  # what one pair took, with the restarts of services
    vanished: tuple[str, ...] = ()  # the base's metrics that gate, and that the change does not print
    no_base: str = ""  # why nothing was compared, as a phrase: "the base lacks this benchmark"

    def gating(self, outcome: MetricOutcome) -> list[MetricResult]:
        """The metrics that gate and have this outcome, the greatest loss first."""
        return [each for each in self.worst_first() if each.gates and each.outcome is outcome]

    def worst_first(self) -> list[MetricResult]:
        """The metrics that gate, then the others; each by outcome, and then by loss."""
        order = list(MetricOutcome)
        return sorted(
            self.metrics, key=lambda each: (not each.gates, order.index(each.outcome), -(each.loss or 0))
        )
