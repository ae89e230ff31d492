"""`sgate lint`: checks pipeline files without running them."""

from __future__ import annotations

import json
import os
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from sgate.cli.support.common import AsJson, ClusterName, print_json, warn
from sgate.model.errors import InputError
from sgate.model.finding import Finding, Severity
from sgate.report import lint as report


class Format(str, Enum):
    """The values of --format."""

    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"


def command(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH]...", help="Files, or folders that hold sgate.yml. Default: this one."),
    ] = None,
    cluster: ClusterName = None,
    offline: Annotated[bool, Option("--offline", help="Ask no cluster.")] = False,
    form: Annotated[
        Format | None, Option("--format", help="github is annotations for GitHub Actions.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find faults in a pipeline, or in a ci-demo job matrix."""
    from sgate.pipeline.load import pipeline_file
    from sgate.site.load import choose_cluster, load_site
    from sgate.store.home import Home
    from sgate.store.store import Store
    from sgate.tools.lint import Linter

    if as_json and form not in (None, Format.JSON):
        raise InputError("--json is short for --format json. Give one format.")
    files = dict.fromkeys(map(pipeline_file, paths or [Path()]))
    site, home = load_site(), Home.find()
    if cluster:
        choose_cluster(site, cluster)
    linter = Linter(site, Store(home) if home.database.exists() else None, cluster, offline, set(os.environ))
    findings = [finding for file in files for finding in linter.lint(file)]
    for gap in linter.gaps:
        warn(gap)
    _print(findings, Format.JSON if as_json else form)
    raise Exit(int(any(finding.severity is Severity.ERROR for finding in findings)))


def _print(findings: list[Finding], form: Format | None) -> None:
    if form is Format.JSON:
        print_json(findings=report.findings_json(findings))
    elif form is Format.SARIF:
        print(json.dumps(report.findings_sarif(findings), indent=1))
    else:
        print((report.findings_annotations if form is Format.GITHUB else report.findings_text)(findings))
