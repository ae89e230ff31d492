"""The plots of a job's benchmark: its metrics' intervals, and its curves."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sgate.protocol.benchmarks.records import BenchmarkReport, Metric, MetricOutcome, MetricResult
from sgate.report.plot import Axis, Line, Plot, Point, loss_axis, size_axis, size_place, value_axis
from sgate.report.quantities import size_label
from sgate.report.run.benchmark import loss_bounds, metric_text

_MOST_POINTS = 64  # of a curve


@dataclass(frozen=True)
class Curve:
    """Metrics that differ only in size: a plot of their values and, if they were compared, of the ratio."""

    metric: Metric  # any one of them
    results: list[MetricResult]
    values: Plot
    ratios: Plot | None


def intervals_axis(results: Sequence[MetricResult], threshold: float, farthest: float = 1) -> Axis:
    """An axis for these metrics' intervals. It holds their losses, but for those beyond `farthest`."""
    losses = [each.loss for each in results if each.loss is not None]
    bounds = [bound for each in results for bound in loss_bounds(each) if math.isfinite(bound)]
    return loss_axis([*losses, *bounds], threshold, reach=min(farthest, max(map(abs, losses), default=0)))


def curves(report: BenchmarkReport, most: int) -> tuple[list[Curve], int]:
    """The first curves with several sizes, by their worst metric, and the number of the others."""
    grouped = defaultdict(list)
    for result in report.worst_first():
        if (metric := result.metric).curve and metric.size is not None:
            grouped[metric.curve, metric.unit, metric.better].append(result)
    groups = [results for results in grouped.values() if len(results) > 1]
    return [_curve(results, report.threshold) for results in groups[:most]], len(groups[most:])


def _curve(worst_first: list[MetricResult], threshold: float) -> Curve:
    metric, ordered = worst_first[0].metric, sorted(worst_first, key=_place)
    kept = {*ordered[:: math.ceil(len(ordered) / _MOST_POINTS)], worst_first[0]}
    shown = [each for each in ordered if each in kept]
    base = [replace(_point(each, each.base), state="") for each in shown if each.base is not None]
    change = [replace(_point(each, each.change), state="") for each in shown]
    sizes = size_axis(each.metric.size or 0 for each in shown)
    values = value_axis((point.y for point in base + change), metric.unit)
    plot = Plot(sizes, values, [Line(base, is_reference=True), Line(change)])
    return Curve(metric, ordered, plot, _ratios(shown, sizes, threshold))


def _ratios(results: list[MetricResult], sizes: Axis, threshold: float) -> Plot | None:
    """The losses with their band. As with the values, up is more: worse for a time, better for a rate."""
    points = [
        replace(_point(each, each.loss), band=loss_bounds(each)) for each in results if each.loss is not None
    ]
    if not points:
        return None
    axis = intervals_axis(results, threshold, farthest=math.inf)
    up = results[0].metric.better.sign
    ticks = [
        (loss, f"{'+' if up * loss > 0 else '-'}{label}" if loss else "base") for loss, label in axis.ticks
    ]
    signed = Axis(axis.low, axis.high, ticks) if up > 0 else Axis(axis.high, axis.low, ticks)
    return Plot(sizes, signed, [Line(points)], [threshold])


def _point(result: MetricResult, y: float) -> Point:
    title = f"{size_label(result.metric.size or 0)}: {metric_text(result)}"
    state = "" if result.outcome is MetricOutcome.SAME else result.outcome.value
    return Point(_place(result), y, title, state=state)


def _place(result: MetricResult) -> float:
    return size_place(result.metric.size or 0)
