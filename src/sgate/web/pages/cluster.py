"""The pages on the clusters: the nodes' health, and where the hours went."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any, TypeVar

from markupsafe import Markup

from sgate.model.page_rows import NodeResult, Usage
from sgate.report.formatting import iso
from sgate.report.links import PageLinks
from sgate.report.nodes import node_json
from sgate.report.run.timeline import natural_order
from sgate.report.templating import sign, tone
from sgate.store.overview import Overview
from sgate.web.page import Page, PageRequest

K = TypeVar("K")
_NODES_A_PAGE = 100


def nodes_page(request: PageRequest) -> Page:
    """/nodes: each node's latest results. Quarantined nodes come first, then those with the most faults."""
    overview, page = Overview(request.store.database), request.number("page") or 1
    faults = overview.node_faults()
    health = {(each.cluster, each.name): node_json(each, request.now) for each in request.store.nodes.all()}
    quarantined = {node for node, each in health.items() if each["quarantined"]}
    nodes = sorted(
        {*faults, *health},
        key=lambda node: (node not in quarantined, -faults.get(node, 0), node[0], natural_order(node[1])),
    )
    shown = nodes[(page - 1) * _NODES_A_PAGE : page * _NODES_A_PAGE]
    results = overview.node_results(shown)
    rows = [health.get(node) or {"cluster": node[0], "name": node[1], "quarantined": False} for node in shown]
    data = {"nodes": rows, "next_page": page + 1 if len(nodes) > page * _NODES_A_PAGE else None}
    if request.as_json:
        for node, row in zip(shown, rows, strict=True):
            row["results"] = [{**each._asdict(), "ended": iso(each.ended)} for each in results[node]]
        return Page("nodes.html", data)
    context = {
        "page": page,
        "count": len(nodes),
        "quarantined": len(quarantined),
        "cells": [_cells(request.links, results[node]) for node in shown],
        "cell_class": cell_class,
    }
    return Page("nodes.html", data, context)


def usage_page(request: PageRequest) -> Page:
    """/usage: the GPU, node and queue hours of a period, by outcome and by partition."""
    days, since = request.period()
    usage = Overview(request.store.database).usage(since)
    partitions = _grouped(usage, lambda each: (each.cluster, each.partition))
    data = {
        "days": days,
        "since": iso(max(0, since // 86400 * 86400)),
        **_sums(usage),
        "outcomes": _by_outcome(usage),
        "partitions": [
            {"cluster": cluster, "partition": partition or None, **_sums(own), "outcomes": _by_outcome(own)}
            for (cluster, partition), own in partitions
        ],
    }
    return Page("usage.html", data)


def cell_class(outcome: str) -> str:
    """The CSS classes of the cell that shows one result on a node."""
    return f"cell {tone(outcome)}{' fault' * (outcome == 'node')}"


def _cells(links: PageLinks, results: Iterable[NodeResult]) -> Markup:
    return Markup("".join(_cell(links, result) for result in results))


def _cell(links: PageLinks, result: NodeResult) -> str:
    address = escape(links.log(result.run, result.job, result.attempt))
    title = escape(f"{result.outcome}: {result.job} of run {result.run}, {iso(result.ended)}")
    skipped = ' tabindex="-1"' * (result.outcome == "passed")
    look = escape(cell_class(result.outcome))
    return f'<a class="{look}" href="{address}" title="{title}"{skipped}>{sign(result.outcome)}</a>'


def _by_outcome(usage: Sequence[Usage]) -> list[dict[str, Any]]:
    return [{"outcome": outcome, **_sums(own)} for outcome, own in _grouped(usage, lambda each: each.outcome)]


def _grouped(usage: Sequence[Usage], key: Callable[[Usage], K]) -> list[tuple[K, list[Usage]]]:
    """The usage grouped by `key`, with the costliest group first."""
    groups = defaultdict(list)
    for each in usage:
        groups[key(each)].append(each)
    return sorted(
        groups.items(), key=lambda group: (-sum(u.gpu_s for u in group[1]), -sum(u.node_s for u in group[1]))
    )


def _sums(usage: Sequence[Usage]) -> dict[str, float]:
    return {
        "attempts": sum(each.attempts for each in usage),
        "gpu_hours": round(sum(each.gpu_s for each in usage) / 3600, 6),
        "node_hours": round(sum(each.node_s for each in usage) / 3600, 6),
        "queue_hours": round(sum(each.wait_s for each in usage) / 3600, 6),
    }
