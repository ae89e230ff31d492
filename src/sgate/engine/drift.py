"""Finds drift, by chaining the ratios that the default branch's runs measured against their bases.

Values of two days or nodes differ by more than any drift, but a paired ratio does not. A point with a base is
a link. Logarithms of ratios add up along links, and so do their variances. The test is a scan for the stretch
of latest links whose sum stands out most, with Bonferroni's correction for stretches, metrics and runs.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence
from itertools import accumulate
from statistics import NormalDist, fmean
from typing import NamedTuple

from sgate.model.benchmark_history import BenchmarkPoint, Drift
from sgate.protocol.benchmarks.records import Metric, MetricOutcome

MOST_LINKS = 100
_FALSE_NOTICES = 0.05 / 1000  # at one look: so 5% in 1,000 commits of equal code
_STRETCHES = math.log2(MOST_LINKS)  # those of like length are nearly one test
_LEAST_VARIANCE = 0.001**2
_DECILE = NormalDist().inv_cdf(0.9)
_MOST_NAMED = 5


class Level(NamedTuple):
    """A logarithm of how much worse a metric has become, and its variance."""

    worse: float = 0
    variance: float = 0


class _Step(NamedTuple):
    """What one link adds to a metric's level."""

    link: BenchmarkPoint
    worse: float
    pair_variance: float
    pairs: int
    failed: bool


class _Stretch(NamedTuple):
    score: float  # its loss in standard errors
    first: BenchmarkPoint


def find_drift(points: Sequence[BenchmarkPoint], since: int | None, run: int) -> Drift | None:
    """The drift that ends at the last of the points, if any. It begins no earlier than the position `since`.

    With the end of the last drift for `since`, no link counts twice: another takes another threshold's loss.
    """
    links = _links(points)
    if not links:
        return None
    last = links[0]
    gating = [each.metric for each in last.report.metrics if each.gates]
    least_score = -NormalDist().inv_cdf(_FALSE_NOTICES / _STRETCHES / max(1, len(gating)))
    found = {
        metric.name: stretch
        for metric in gating
        if (stretch := _clearest(links, metric, since)) and stretch.score > least_score
    }
    if not found:
        return None
    first = max(found.values(), key=lambda each: each.score).first
    stretch_links = [each for each in links if each.position >= first.position]
    losses = {name: _loss_over(stretch_links, last.results[name].metric) for name in found}
    worst = sorted(losses, key=losses.__getitem__, reverse=True)
    worst = [name for name in worst if losses[name] > last.report.threshold]
    named = {name: losses[name] for name in worst[:_MOST_NAMED]}
    positions = first.base_position, last.position
    return Drift(run, first.base, last.commit, *positions, last.report.threshold, named, len(worst))


def levels(points: Sequence[BenchmarkPoint], metric: Metric) -> list[Level]:
    """How much worse a metric is at each point than before the first, by all ratios, be they drift or not."""
    positions, found = [each.position for each in points], list[Level]()
    for index, point in enumerate(points):
        step = _step(point, metric)
        start = bisect.bisect(positions, point.base_position) if step else index
        level = found[start - 1] if start else Level()
        if step:
            level = Level(level.worse + step.worse, level.variance + step.pair_variance / step.pairs)
        found.append(level)
    return found


def as_loss(worse: float, metric: Metric) -> float:
    """A `Level.worse` as a share of the earlier value."""
    sign = metric.better.sign
    return sign * math.expm1(sign * max(-100, min(100, worse)))


def _links(points: Sequence[BenchmarkPoint]) -> list[BenchmarkPoint]:
    """The points that lead from base to base, the newest first. No two span the same commit."""
    links: list[BenchmarkPoint] = []
    for point in reversed(points):
        if point.base and (not links or point.position <= links[-1].base_position):
            links.append(point)
    return links[:MOST_LINKS]


def _step(point: BenchmarkPoint, metric: Metric) -> _Step | None:
    """None if the point did not compare the metric."""
    result = point.results.get(metric.name)
    if not (point.base and result and result.ratio and result.pairs):
        return None
    worse = math.log(result.ratio) * metric.better.sign
    return _Step(
        point, worse, 2 * (result.noise or 0) ** 2, result.pairs, result.outcome is MetricOutcome.SLOWER
    )


def _small_steps(links: Sequence[BenchmarkPoint], metric: Metric) -> list[_Step]:
    """The steps that can be drift. A greater loss has failed its job, or was let in by a raised threshold."""
    limit = metric.better.log_loss(links[0].report.threshold)
    return [
        step for link in links if (step := _step(link, metric)) and step.worse <= limit and not step.failed
    ]


def _loss_over(links: Sequence[BenchmarkPoint], metric: Metric) -> float:
    return as_loss(sum(step.worse for step in _small_steps(links, metric)), metric)


def _variances(steps: Sequence[_Step], limit: float) -> list[float]:
    """The steps' variances, as far as all of them together bear these out.

    A run that stopped early may have met little noise by luck, so none counts as quieter than the average.
    And runs may scatter more than their pairs did. Neighbours' differences show that, as far as gains
    show it too: uneven losses are no noise. Only half of that scatter is put down to the pairs, as both are
    estimates, and too little variance makes false notices.
    """
    usual = fmean([step.pair_variance for step in steps])
    variances = [max(usual, step.pair_variance) / step.pairs for step in steps]
    values = [max(-limit, step.worse) for step in steps]
    between = math.dist(values[1:], values[:-1]) ** 2 / (2 * len(values))
    by_gains = (2 * min(0, sorted(values)[len(values) // 10]) / _DECILE) ** 2
    more = max(_LEAST_VARIANCE, min(between, by_gains) - fmean(variances) / 2)
    return [each + more for each in variances]


def _clearest(links: Sequence[BenchmarkPoint], metric: Metric, since: int | None) -> _Stretch | None:
    """Of the stretches of latest links that lose more than the threshold, the one that stands out most."""
    steps, limit = _small_steps(links, metric), metric.better.log_loss(links[0].report.threshold)
    sums = list(accumulate(step.worse for step in steps if since is None or step.link.base_position >= since))
    if max(sums, default=0) <= limit:
        return None
    # A comparison that looks good by luck stops early, so the plain sum reads too well. Weighted by their
    # pairs the steps have no such bias (Wald's identity).
    weights = [1 / variance for variance in _variances(steps, limit)]
    weighted = accumulate(weight * step.worse for weight, step in zip(weights, steps, strict=True))
    stretches = (
        _Stretch(evidence / math.sqrt(weight), step.link)
        for step, worse, evidence, weight in zip(steps, sums, weighted, accumulate(weights), strict=False)
        if worse > limit
    )
    return max(stretches, key=lambda each: each.score)
