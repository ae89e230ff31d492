"""The Jinja environment and filters, shared by the server's pages and the one-file report."""

from __future__ import annotations

import datetime
import re
import time
from importlib import resources

import jinja2
from markupsafe import Markup

from sgate import __version__
from sgate.protocol.durations import format_duration
from sgate.report import bisection, tests
from sgate.report.formatting import counted, iso, shortened, size_text
from sgate.report.llm import caveats
from sgate.report.quantities import is_scaled, percent, quantity
from sgate.report.run import artifacts, benchmark, benchmark_plots
from sgate.report.run import text as run_text
from sgate.report.run.attempts import CUT_SHORT, purpose_text, state_text
from sgate.report.run.early_failure import NOT_FINAL, early_failure, early_failures
from sgate.report.run.timeline import bars
from sgate.report.run.trials import ARM_LABELS

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_AGES_S = (("d", 86400), ("h", 3600), ("min", 60))
# Colour never stands alone: each state and outcome has a sign too.
_SIGNS = {
    "passed": "✓",
    "reused": "✓",
    "failed": "✕",
    "error": "!",
    "running": "►",
    "pending": "○",
    "experiment": "◇",
    "flaky": "≈",
    "cancelled": "\N{EN DASH}",
    "undecided": "?",
    "same": "=",
    "new": "+",
}
_TONES = {
    **dict.fromkeys(("code", "config", "memory", "timeout", "unknown", "preexisting", "culprit"), "failed"),
    **dict.fromkeys(("node", "capacity", "infra", "environment", "undecided"), "error"),
    **dict.fromkeys(("skipped", "paused", "bystander", "none", CUT_SHORT), "cancelled"),
    "passes": "passed",
    "failures": "failed",
    "flakes": "flaky",
    "experiments": "experiment",
    "cluster": "error",
    "bases": "pending",
    "bisections": "running",
    **dict.fromkeys(("waived", "unrun"), "cancelled"),
    "slower": "failed",
    "faster": "passed",
    "same": "plain",
    "new": "plain",
}
_WHO_ACTS = {
    "code": "For the author",
    "memory": "For the author",
    "preexisting": "It fails on the base too",
    "flaky": "For the test's owner",
    "node": "For the cluster's admin",
    "capacity": "Nobody's fault",
    "infra": "For the service's owner",
    "config": "For the pipeline's owner",
}


def environment(*packages: str) -> jinja2.Environment:
    """A Jinja environment that escapes all values, with these packages' templates before the shared ones."""
    loaders = [jinja2.PackageLoader(package) for package in (*packages, "sgate.report")]
    env = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        lstrip_blocks=True,
        auto_reload=False,
    )
    env.filters |= {
        "duration": format_duration,
        "test_time": lambda seconds: f"{seconds * 1000:.0f}ms" if seconds < 1 else format_duration(seconds),
        "counted": counted,
        "number": "{:,}".format,
        "size": size_text,
        "quantity": quantity,
        "percent": percent,
        "shortened": shortened,
        "with_code": _with_code,
        "moment": _moment,
        "age": _age,
        "tone": tone,
        "sign": sign,
        "is_web_address": lambda url: url.startswith(("https://", "http://")),
    }
    env.tests["scaled"] = is_scaled
    env.globals |= {
        "version": __version__,
        "arm_labels": ARM_LABELS,
        "who_acts": _WHO_ACTS,
        "caveats": caveats,
        "bars": bars,
        "artifacts": artifacts,
        "run_text": run_text,
        "metrics": benchmark,
        "metric_plots": benchmark_plots,
        "bisection_words": bisection,
        "test_words": tests,
        "purpose_text": purpose_text,
        "state_text": state_text,
        "early_failure": early_failure,
        "early_failures": early_failures,
        "not_final": NOT_FINAL,
    }
    return env


def stylesheet() -> str:
    return resources.files("sgate.report").joinpath("assets/style.css").read_text("utf-8")


def tone(name: str) -> str:
    """The CSS class that colours a state, an outcome or a category."""
    return _TONES.get(name, name)


def sign(name: str) -> str:
    """The symbol that goes with that colour."""
    return _SIGNS.get(name) or _SIGNS.get(tone(name), "?")


def harmless(text: str) -> str:
    """The text without characters that reorder it or cannot be encoded, which escaping leaves in."""
    return text if text.isprintable() else _CONTROLS.sub("\ufffd", text)


def _shown(value: object) -> object:
    if type(value) is str:
        return harmless(value)
    return "" if value is None else value


def _with_code(text: str) -> Markup:
    """One of sgate's own sentences, with what stands between backticks set as code."""
    pieces = re.split("`([^`]+)`", harmless(text))
    return Markup().join(Markup("<code>{}</code>").format(x) if n % 2 else x for n, x in enumerate(pieces))


def _seconds(moment: float | str) -> float:
    if isinstance(moment, str):
        return datetime.datetime.fromisoformat(moment.replace("Z", "+00:00")).timestamp()
    return moment


def _moment(moment: float | str) -> Markup:
    seconds = _seconds(moment)
    shown = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))
    return Markup('<time datetime="{}">{}</time>').format(iso(seconds), shown)


def _age(moment: float | str) -> Markup:
    seconds = _seconds(moment)
    age_s = time.time() - seconds
    shown = next((f"{age_s // size:.0f} {unit} ago" for unit, size in _AGES_S if age_s >= size), "just now")
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(iso(seconds), shown)
