"""The page on GPU hours: who spent them and on what, and what reuse and sharing saved."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sgate.model.page_rows import Savings, Spent, UsageFilter
from sgate.report.formatting import iso
from sgate.report.groups import grouped
from sgate.store.spending import Spending
from sgate.store.summaries import DAY_S
from sgate.web.page import Page, PageRequest

K = TypeVar("K")
_SHOWN_ROWS = 10
_MOST_ROWS = 500


def usage_page(request: PageRequest) -> Page:
    """/usage: the GPU, node and queue hours of a period, or of one pipeline, job or run."""
    days, since = request.period()
    run = request.run() if request.text("run") else None
    is_whole_run = bool(run and not request.number("days"))
    since = min(since, run.created) if run and is_whole_run else since
    wanted = UsageFilter(since, request.text("pipeline"), request.text("job"), run.id if run else None)
    most, spending = min(request.number("limit") or _SHOWN_ROWS, _MOST_ROWS), Spending(request.store.database)
    with request.store.transaction(write=False):
        by_partition, by_job = spending.by_partition(wanted), spending.by_job(wanted)
        by_run, savings = spending.by_run(wanted, most), spending.savings(wanted)
    pipelines = _grouped(by_job, lambda each: each.group[0])[:most]
    jobs, runs = _grouped(by_job, lambda each: each.group)[:most], _grouped(by_run, lambda each: each.group)
    data = {
        "days": None if is_whole_run else days,
        "since": iso(max(0, since // DAY_S * DAY_S)),
        **_sums(by_partition),
        "outcomes": _parts(by_partition, "outcome"),
        "partitions": [
            {"cluster": cluster, "partition": name or None, **_sums(own), "outcomes": _parts(own, "outcome")}
            for (cluster, name), own in _grouped(by_partition, lambda each: each.group)
        ],
        "purposes": _parts(by_job, "purpose"),
        "pipelines": [{"pipeline": pipeline, **_figures(own)} for pipeline, own in pipelines],
        "other_pipelines": _rest(by_job, [each for _, own in pipelines for each in own]),
        "jobs": [{"pipeline": pipeline, "job": job, **_figures(own)} for (pipeline, job), own in jobs],
        "other_jobs": _rest(by_job, [each for _, own in jobs for each in own]),
        "runs": [{"pipeline": pipeline, "run": number, **_figures(own)} for (pipeline, number), own in runs],
        "other_runs": _rest(by_job, by_run),
        "savings": _savings_json(savings),
    }
    query = {"pipeline": wanted.pipeline, "job": wanted.job, "run": wanted.run}
    return Page(
        "usage.html", data, {"query": query, "higher_limit": _MOST_ROWS if most < _MOST_ROWS else None}
    )


def _savings_json(saved: Savings) -> dict[str, Any]:
    return {
        "reuse": {
            "jobs": saved.reused_jobs,
            "tests": saved.reused_tests,
            **_on_nodes(saved.reused_gpu_s, saved.reused_node_s),
        },
        "sharing": {
            "waits": saved.spared_waits,
            "queue_hours": _hours(saved.spared_wait_s),
            "idle": _on_nodes(saved.idle_gpu_s, saved.idle_node_s),
            "cut_short": _on_nodes(saved.cut_short_gpu_s, saved.cut_short_node_s),
        },
        "net": _on_nodes(
            saved.reused_gpu_s - saved.idle_gpu_s - saved.cut_short_gpu_s,
            saved.reused_node_s - saved.idle_node_s - saved.cut_short_node_s,
        ),
    }


def _rest(whole: Sequence[Spent], shown: Sequence[Spent]) -> dict[str, Any] | None:
    """The figures of all that a list leaves out, so that it adds up to the total. None if that is nothing."""
    taken = (Spent(u.group, u.part, -u.attempts, -u.gpu_s, -u.node_s, -u.wait_s) for u in shown)
    parts = _grouped([*whole, *taken], lambda each: each.part)
    left = [each for _, own in parts if sum(each.attempts for each in own) for each in own]
    return _figures(left) if left else None


def _figures(spent: Sequence[Spent]) -> dict[str, Any]:
    return {**_sums(spent), "purposes": _parts(spent, "purpose")}


def _parts(spent: Sequence[Spent], name: str) -> list[dict[str, Any]]:
    return [{name: part, **_sums(own)} for part, own in _grouped(spent, lambda each: each.part)]


def _grouped(spent: Sequence[Spent], key: Callable[[Spent], K]) -> list[tuple[K, list[Spent]]]:
    """The rows grouped by `key`, with the costliest group first."""
    groups = grouped(spent, key)
    groups.sort(key=lambda rows: (-sum(row.gpu_s for row in rows), -sum(row.node_s for row in rows)))
    return [(key(rows[0]), rows) for rows in groups]


def _sums(spent: Sequence[Spent]) -> dict[str, float]:
    return {
        "attempts": sum(each.attempts for each in spent),
        **_on_nodes(sum(each.gpu_s for each in spent), sum(each.node_s for each in spent)),
        "queue_hours": _hours(sum(each.wait_s for each in spent)),
    }


def _on_nodes(gpu_s: float, node_s: float) -> dict[str, float]:
    return {"gpu_hours": _hours(gpu_s), "node_hours": _hours(node_s)}


def _hours(seconds: float) -> float:
    return round(seconds / 3600, 6) or 0.0  # not -0.0
