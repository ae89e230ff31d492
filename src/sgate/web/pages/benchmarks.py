"""The page on the default branch's benchmarks: their histories, and one job's metrics over commits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sgate.engine.drift import Level, as_loss, levels
from sgate.model.benchmark_history import BenchmarkHistory, BenchmarkPoint, Drift
from sgate.protocol.benchmarks.records import Metric, MetricOutcome
from sgate.protocol.benchmarks.units import convert
from sgate.report.drift import bisect_command, drift_summary
from sgate.report.links import PageLinks
from sgate.report.plot import Axis, Line, Plot, Point, loss_axis, value_axis
from sgate.report.quantities import quantity
from sgate.report.run.benchmark import difference
from sgate.web.page import Page, PageRequest

_SHOWN_COMMITS, _MOST_COMMITS = 50, 1000
_METRICS_A_PAGE = 12
_MOST_PLOTTED = 8  # histories
_TICKS = 4
_MARKED = (MetricOutcome.SLOWER, MetricOutcome.UNDECIDED, MetricOutcome.FASTER)


def benchmarks_page(request: PageRequest) -> Page:
    """/benchmarks: the histories. With `job`, its metrics too, for each type of hardware."""
    benchmarks, job, hardware = request.store.benchmarks, request.text("job"), request.text("hardware")
    page, most = request.number("page") or 1, min(request.number("commits") or _SHOWN_COMMITS, _MOST_COMMITS)
    histories = benchmarks.histories(request.text("pipeline"), job)
    histories = [each for each in histories if hardware in (None, each.hardware)]
    points = [benchmarks.points(each, most) for each in histories[:_MOST_PLOTTED] if job]
    names = _worst_first(histories, points, (request.text("q") or "").lower())
    shown = names[(page - 1) * _METRICS_A_PAGE : page * _METRICS_A_PAGE]
    rows: list[dict[str, Any]] = []
    for index, history in enumerate(histories):
        own, commits = next(iter(points[index:]), []), benchmarks.commits(history.key, history.hardware)
        rows.append(
            {
                "pipeline": history.pipeline,
                "job": history.job,
                "hardware": history.hardware,
                "branch": history.branch,
                "schedule": history.schedule,
                "params": history.params,
                "commits": len(commits),
                "last_commit": commits[0].commit if commits else None,
                "last_run": commits[0].run if commits else None,
                "drifts": [_drift_json(history, drift, own) for drift in reversed(history.drifts)],
                "metrics": [_metric_json(own, metric) for name in shown if (metric := _latest(own, name))],
            }
        )
    data = {"histories": rows, "next_page": page + 1 if names[page * _METRICS_A_PAGE :] else None}
    figures = [
        (row, metric, *_plots(metric, row["job"], own[-1].report.threshold, request.links))
        for name in shown * (not request.as_json)
        for row, own in zip(rows, points, strict=False)
        for metric in row["metrics"]
        if metric["name"] == name
    ]
    query = {name: request.text(name) for name in ("pipeline", "job", "hardware", "q", "commits")}
    context = {"figures": figures, "query": query, "page": page, "commits": most, "metric_count": len(names)}
    return Page("benchmarks.html", data, context)


def _worst_first(
    histories: Sequence[BenchmarkHistory], points: Sequence[Sequence[BenchmarkPoint]], part: str
) -> list[str]:
    """The names that hold `part`: those that fail or have drifted, then all in the order of the output."""
    latest = [own[-1] for own in points if own]
    names = [each.metric.name for point in latest for each in point.report.gating(MetricOutcome.SLOWER)]
    names += [name for each in histories for drift in each.drifts[-1:] for name in drift.losses if latest]
    names += [name for own in points for point in reversed(own) for name in point.results]
    return [name for name in dict.fromkeys(names) if part in name.lower()]


def _latest(points: Sequence[BenchmarkPoint], name: str) -> Metric | None:
    return next((each.results[name].metric for each in reversed(points) if name in each.results), None)


def _drift_json(history: BenchmarkHistory, drift: Drift, points: Sequence[BenchmarkPoint]) -> dict[str, Any]:
    return {
        "run": drift.run,
        "good": drift.good,
        "bad": drift.bad,
        "losses": drift.losses,
        "summary": drift_summary(history, drift),
        "command": bisect_command(history, drift),
        "recovered": _has_recovered(drift, points),
    }


def _has_recovered(drift: Drift, points: Sequence[BenchmarkPoint]) -> bool | None:
    """Whether its metrics are back within half the threshold. None if the points do not reach that far."""
    if all((each.base_position if each.base else each.position) > drift.good_position for each in points):
        return None
    since = [each for each in points if each.position > drift.good_position]
    metrics = [_latest(since, name) for name in drift.losses]
    return all(
        each and as_loss(levels(since, each)[-1].worse, each) < drift.threshold / 2 for each in metrics
    )


def _metric_json(points: Sequence[BenchmarkPoint], metric: Metric) -> dict[str, Any]:
    rows = []
    for point, level in zip(points, levels(points, metric), strict=True):
        result = point.results.get(metric.name)
        if result and (value := convert(result.change, result.metric.unit, metric.unit)) is not None:
            rows.append(
                {
                    "commit": point.commit,
                    "position": point.position,
                    "run": point.run,
                    "value": min(value, 1e300),
                    "base": point.base or None,
                    "ratio": result.ratio,
                    "outcome": result.outcome.value,
                    "loss": as_loss(level.worse, metric),
                    "loss_interval": _interval(level, metric),
                }
            )
    return {"name": metric.name, "unit": metric.unit, "better": metric.better.value, "points": rows}


def _interval(level: Level, metric: Metric) -> tuple[float, float]:
    radius = 2 * math.sqrt(level.variance)
    return as_loss(level.worse - radius, metric), as_loss(level.worse + radius, metric)


def _plots(metric: dict[str, Any], job: str, threshold: float, links: PageLinks) -> tuple[Plot, Plot | None]:
    """A metric's values over commits, and its chained loss if anything was compared."""
    rows, unit, values, losses = metric["points"], metric["unit"], [], []
    for row in rows:
        href, where = links.job(row["run"], job), f"{row['commit'][:10]}, run {row['run']}"
        state = row["outcome"] if row["outcome"] in _MARKED else ""
        title = f"{where}: {quantity(row['value'], unit)}, {row['outcome']}"
        values.append(Point(row["position"], row["value"], title, href, state))
        title = f"{where}: {difference(row['loss'])} in all"
        losses.append(Point(row["position"], row["loss"], title, href, state, row["loss_interval"]))
    first, last = rows[0]["position"], rows[-1]["position"]
    ticks = [(last, rows[-1]["commit"][:7])]
    for row in reversed(rows):
        if (ticks[-1][0] - row["position"]) * _TICKS >= max(1, last - first):
            ticks.append((row["position"], row["commit"][:7]))
    x = Axis(first, last, ticks)
    plot = Plot(x, value_axis((each.y for each in values), unit), [Line(values)])
    if not any(row["base"] and row["ratio"] for row in rows):
        return plot, None
    return plot, Plot(x, loss_axis((each.y for each in losses), threshold, math.inf), [Line(losses)])
