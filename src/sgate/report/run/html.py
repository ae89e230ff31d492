"""A run as one HTML file that needs nothing else."""

from __future__ import annotations

import base64
import hashlib

from markupsafe import Markup

from sgate.model.llm import Explanation
from sgate.model.log_excerpt import LogWindow
from sgate.model.run import RunView
from sgate.report.links import Anchors
from sgate.report.run.attempts import Waits
from sgate.report.run.timeline import Timeline
from sgate.report.templating import environment, stylesheet


def run_html(
    view: RunView,
    excerpts: dict[tuple[str, int], LogWindow],
    explanations: dict[str, Explanation],
    now: float,
    undriven: str = "",
) -> str:
    """The report's HTML. `excerpts` are by job and attempt, `explanations` by job."""
    style = stylesheet()
    template = environment().get_template("report.html")
    return template.render(
        view=view,
        timeline=Timeline(view, now),
        waits=Waits(view, now),
        excerpts=excerpts,
        explanations=explanations,
        links=Anchors(excerpts),
        now=now,
        undriven=undriven,
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )
