"""`sgate gc`: removes the files of old runs."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from sgate.cli.support.common import AsJson, print_json, seconds_of, warn
from sgate.report.formatting import counted
from sgate.site.load import load_site
from sgate.store.store import Store
from sgate.tools.gc import collect


def command(
    older_than: Annotated[str, Option(metavar="DURATION", help="Spare runs that ended since.")] = "7d",
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    as_json: AsJson = False,
) -> None:
    """Free disk: remove the workspaces, artifacts and logs of old runs, and unused caches."""
    done = collect(Store(), load_site(), seconds_of("--older-than", older_than), dry_run)
    for problem in done.problems:
        warn(problem)
    if as_json:
        print_json(runs=done.runs, freed_bytes=done.freed_bytes, dry_run=dry_run)
    else:
        verb = "Would free" if dry_run else "Freed"
        runs = counted(len(done.runs), "run")
        print(f"{verb} {done.freed_bytes / 1e6:.1f} MB of {runs} older than {older_than}.")
