"""The search for the commit that made a benchmark slower, once the ends are known to differ.

Commits are compared with the good end, which gives each its loss so far. The stretch of commits over which
that rises most is halved, down to one commit. These estimates only steer: a commit is named by a fresh
comparison with its parent. If no stretch is left that could hold such a commit, the loss is drift.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sgate.engine.policy.bisect.mended import is_revert
from sgate.model.probing import Pairing
from sgate.protocol.benchmarks.records import BenchmarkReport, Better, MetricOutcome, MetricResult
from sgate.report.run.benchmark import loss_bounds

_MOST_STEERING = 3  # metrics. Each further one's noise would send the search to more stretches in vain
_WORTH_HALVING = 2 / 3  # of the threshold, since a stretch's loss is only an estimate
_BUDGET_FOR_ESTIMATE, _LEAST_BUDGET_S = 2, 10  # times what the ends took
_TINY = 1e-9


def losses_in(report: BenchmarkReport) -> list[MetricResult]:
    """The metrics that are slower, the worst first. Without any, those that lose and may be slower."""
    unsure = [each for each in report.gating(MetricOutcome.UNDECIDED) if loss_bounds(each)[0] > 0]
    return report.gating(MetricOutcome.SLOWER) or unsure


@dataclass(frozen=True)
class Span:
    """The commits after one position and up to another, and what one metric loses over them."""

    start: int
    end: int
    loss: float
    metric: str
    halfway: float  # the loss against the good end that lies between those of `start` and `end`


class Slowdown:
    """A range whose ends differ. `ends` compared its last commit with its first, in `seconds`."""

    def __init__(self, commits: Sequence[str], ends: BenchmarkReport, seconds: float) -> None:
        self.commits, self.threshold, self.losses = tuple(commits), ends.threshold, losses_in(ends)
        self._positions = {commit: position for position, commit in enumerate(commits)}
        self._budget_s = max(_LEAST_BUDGET_S, _BUDGET_FOR_ESTIMATE * seconds)
        self._tried: set[int] = set()
        self._cleared: set[tuple[int, int]] = set()
        self._ratios = {each.metric.name: {0: 1.0, len(commits) - 1: each.ratio or 0} for each in self.losses}

    def add(self, commit: str, metrics: Sequence[MetricResult]) -> None:
        """Take a comparison with the good end. A commit that was passed over has no metrics."""
        self._tried.add(position := self._positions[commit])
        for each in metrics:
            if each.metric.name in self._ratios and each.ratio is not None:
                self._ratios[each.metric.name][position] = each.ratio

    def clear(self, span: Span) -> None:
        """Leave out a span whose own comparison has shown no guilt."""
        self._cleared.add((span.start, span.end))

    def spans(self) -> list[Span]:
        """Those that may hold a culprit, the likeliest first."""
        found = (span for metric in self.losses[:_MOST_STEERING] for span in self._spans_of(metric))
        return sorted(
            (span for span in found if (span.start, span.end) not in self._cleared),
            key=lambda span: -span.loss,
        )

    def named(self, span: Span) -> tuple[str, ...]:
        return self.commits[span.start + 1 : span.end + 1]

    def middle(self, span: Span) -> str | None:
        """The commit to try in a span: amid its longest row of untried ones, away from those passed over."""
        marks = sorted({span.start, span.end, *(at for at in self._tried if span.start < at < span.end)})
        start, end = max(pairwise(marks), key=lambda row: row[1] - row[0])
        return self.commits[(start + end) // 2] if end - start > 1 else None

    def for_estimate(self, span: Span) -> Pairing:
        """Halfway separates best. The budget is cut, as a commit just there would use it up."""
        threshold = max(span.halfway, self.threshold / 2)
        return Pairing(self.commits[0], (span.metric,), threshold, self._budget_s)

    def for_proof(self, span: Span) -> Pairing:
        """The comparison that the gate would have made of a span's commits."""
        names = (name for name, known in self._ratios.items() if {span.start, span.end} <= known.keys())
        return Pairing(self.commits[span.start], tuple(names), self.threshold)

    def proven_in(self, proof: BenchmarkReport) -> list[MetricResult]:
        """The metrics of which a proof convicts its commit.

        A loss just above the threshold is never `slower`. It counts if it is real, and measured as beyond it.
        """
        return [each for each in losses_in(proof) if (each.loss or 0) > self.threshold]

    def reverts(self, span: Span, subjects: dict[str, str]) -> Iterator[str]:
        """The untried commits that say that they revert a span's last one."""
        later = (
            commit for at, commit in enumerate(self.commits[:-1]) if at > span.end and at not in self._tried
        )
        return (commit for commit in later if is_revert(commit, self.commits[span.end], subjects))

    def _spans_of(self, whole: MetricResult) -> Iterator[Span]:
        """Only what lasts to the bad end counts: a commit is taken to be as good as the best after it."""
        ratios, best = self._ratios[whole.metric.name], min if whole.metric.better is Better.LOWER else max
        positions = sorted(ratios)
        lasting = {at: best(ratios[later] for later in positions if later >= at) for at in positions}
        loss = whole.metric.better.loss
        for start, end in pairwise(positions):
            own = loss(lasting[end] / max(lasting[start], _TINY))
            if own >= _WORTH_HALVING * min(self.threshold, whole.loss or 0):
                yield Span(start, end, own, whole.metric.name, loss((lasting[start] + lasting[end]) / 2))
