"""The nodes' health, and where the hours went."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any, TypeVar

from markupsafe import Markup

from sgate.model.overview import NodeResult, Usage
from sgate.report.formatting import iso
from sgate.report.links import PageLinks
from sgate.report.nodes import node_json
from sgate.report.run.timeline import natural_order
from sgate.report.templating import sign, tone
from sgate.store.overview import Overview
from sgate.web.page import Page, PageRequest

K = TypeVar("K")
_NODES_A_PAGE = 100


def cell_class(outcome: str) -> str:
    return f"cell {tone(outcome)}{' fault' * (outcome == 'node')}"


def cells(links: PageLinks, results: Iterable[NodeResult]) -> Markup:
    return Markup("".join(_cell(links, each) for each in results))


def _cell(links: PageLinks, result: NodeResult) -> str:
    address = escape(links.log(result.run, result.job, result.attempt))
    title = escape(f"{result.outcome}: {result.job} of run {result.run}, {iso(result.ended)}")
    skipped = ' tabindex="-1"' * (result.outcome == "passed")
    look = escape(cell_class(result.outcome))
    return f'<a class="{look}" href="{address}" title="{title}"{skipped}>{sign(result.outcome)}</a>'


def nodes_page(visit: PageRequest) -> Page:
    overview, page = Overview(visit.store.database), visit.number("page") or 1
    faults = overview.node_faults()
    health = {(each.cluster, each.name): node_json(each, visit.now) for each in visit.store.nodes.all()}
    quarantined = {node for node, each in health.items() if each["quarantined"]}
    nodes = sorted(
        {*faults, *health},
        key=lambda node: (node not in quarantined, -faults.get(node, 0), node[0], natural_order(node[1])),
    )
    shown = nodes[(page - 1) * _NODES_A_PAGE : page * _NODES_A_PAGE]
    results = overview.node_results(shown)
    rows = [health.get(node) or {"cluster": node[0], "name": node[1], "quarantined": False} for node in shown]
    data = {"nodes": rows, "next_page": page + 1 if len(nodes) > page * _NODES_A_PAGE else None}
    if visit.as_json:
        for node, row in zip(shown, rows, strict=True):
            row["results"] = [{**each._asdict(), "ended": iso(each.ended)} for each in results[node]]
        return Page("nodes.html", data)
    context = {
        "page": page,
        "count": len(nodes),
        "quarantined": len(quarantined),
        "cells": [cells(visit.links, results[node]) for node in shown],
        "cell_class": cell_class,
    }
    return Page("nodes.html", data, context)


def usage_page(visit: PageRequest) -> Page:
    days, since = visit.period()
    usage = Overview(visit.store.database).usage(since)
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


def _by_outcome(usage: Sequence[Usage]) -> list[dict[str, Any]]:
    return [{"outcome": outcome, **_sums(own)} for outcome, own in _grouped(usage, lambda each: each.outcome)]


def _grouped(usage: Sequence[Usage], key: Callable[[Usage], K]) -> list[tuple[K, list[Usage]]]:
    """The costliest first."""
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
