"""`sgate tests`: lists flaky and slow tests, and the jobs that have run a test."""

from __future__ import annotations

from typing import Annotated, Any

from typer import Argument, Option, Typer

from sgate.cli.support.common import AsJson, print_json
from sgate.report.formatting import columns
from sgate.report.tests import rate_text
from sgate.store.store import Store

app = Typer(help="What past runs show about the tests.", no_args_is_help=True)
Limit = Annotated[int, Option(min=1, max=10**9, help="How many to show.")]


@app.command()
def flaky(limit: Limit = 50, as_json: AsJson = False) -> None:
    """The tests that experiments found flaky, most often first."""
    _print(Store().tests.flaky(limit), as_json, "No test has been found flaky.")


@app.command()
def slow(limit: Limit = 20, as_json: AsJson = False) -> None:
    """The tests that took longest when they last passed."""
    _print(Store().tests.slow(limit), as_json, "No test has passed yet.")


@app.command()
def where(
    test: Annotated[str, Argument(help="A name, a part of one, or a glob.")], as_json: AsJson = False
) -> None:
    """The jobs that have run a test."""
    _print(Store().tests.where(test), as_json, f"No job has run a test like {test!r}.")


def _print(rows: list[dict[str, Any]], as_json: bool, if_none: str) -> None:
    if as_json:
        print_json(tests=rows)
    elif rows:
        headings = ["flaky in" if key in ("rate", "rates") else key.replace("_", " ") for key in rows[0]]
        print("\n".join(columns([headings, *([_cell(*each) for each in row.items()] for row in rows)])))
    else:
        print(if_none)


def _cell(key: str, value: Any) -> str:
    if key == "rate":
        return rate_text(value)
    if key == "rates":
        return "; ".join(f"{job}: " * (len(value) > 1) + rate_text(rate) for job, rate in value.items())
    if isinstance(value, list):
        return ", ".join(value)
    return f"{value:.2f}" if isinstance(value, float) else str(value or "")
