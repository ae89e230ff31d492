"""The page on the nodes' health."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from markupsafe import Markup

from sgate.model.page_rows import NodeResult
from sgate.report.formatting import iso
from sgate.report.links import PageLinks
from sgate.report.nodes import node_json
from sgate.report.run.timeline import natural_order
from sgate.report.templating import sign, tone
from sgate.store.overview import Overview
from sgate.web.page import Page, PageRequest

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
    collected = set(filter(request.store.runs.is_collected, {r.run for own in results.values() for r in own}))
    context = {
        "page": page,
        "count": len(nodes),
        "quarantined": len(quarantined),
        "cells": [_cells(request.links, results[node], collected) for node in shown],
        "cell_class": cell_class,
    }
    return Page("nodes.html", data, context)


def cell_class(outcome: str) -> str:
    """The CSS classes of the cell that shows one result on a node."""
    return f"cell {tone(outcome)}{' fault' * (outcome == 'node')}"


def _cells(links: PageLinks, results: Iterable[NodeResult], collected: set[int]) -> Markup:
    return Markup("".join(_cell(links, result, result.run not in collected) for result in results))


def _cell(links: PageLinks, result: NodeResult, has_log: bool) -> str:
    run, job = result.run, result.job
    address = escape(links.log(run, job, result.attempt) if has_log else links.job(run, job))
    title = escape(f"{result.outcome}: {job} of run {run}, {iso(result.ended)}")
    skipped = ' tabindex="-1"' * (result.outcome == "passed")
    look = escape(cell_class(result.outcome))
    return f'<a class="{look}" href="{address}" title="{title}"{skipped}>{sign(result.outcome)}</a>'
