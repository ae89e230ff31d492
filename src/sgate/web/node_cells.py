"""A node's results as cells of the grid. A page has thousands, which a template is too slow for."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from markupsafe import Markup

from sgate.model.overview import NodeResult
from sgate.report.formatting import iso
from sgate.report.links import PageLinks
from sgate.report.templating import sign, tone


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
