"""`sgate triage`: says why a log failed."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from sgate.model.errors import InputError
from sgate.model.verdict import Verdict
from sgate.report.formatting import markdown_text, plain
from sgate.report.terminal import has_colour
from sgate.report.verdict import verdict_json, verdict_markdown, verdict_text

Logs = Annotated[list[str] | None, Argument(metavar="LOG...", help="Log files; - is standard input.")]
Cluster = Annotated[str | None, Option(metavar="NAME", help="The cluster that holds the job or logs.")]
Baseline = Annotated[Path | None, Option(metavar="LOG", help="A passing log, whose lines are discounted.")]
Reports = Annotated[list[Path] | None, Option(metavar="FILE", help="A JUnit report of the same run.")]
Repo = Annotated[Path | None, Option(metavar="DIR", help="The checkout, to name the file and commit.")]
Base = Annotated[str | None, Option(metavar="REF", help="The branch that the change started from.")]
Explain = Annotated[bool, Option("--explain", help="Also ask the site file's model for a cause and a fix.")]


def command(
    context: Context,
    logs: Logs = None,
    job: Annotated[str | None, Option(metavar="ID", help="A Slurm job: its state, nodes and log.")] = None,
    cluster: Cluster = None,
    baseline: Baseline = None,
    junit: Reports = None,
    repo: Repo = None,
    base: Base = None,
    signatures: Annotated[list[Path] | None, Option(metavar="FILE", help="More signatures.")] = None,
    explain: Explain = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON, one verdict a line.")] = False,
    markdown: Annotated[bool, Option("--markdown", help="Print Markdown, for a comment.")] = False,
) -> None:
    """Explain a failed log: whose fault, which line, what to do."""
    from sgate.triage.pattern_cache import cached_patterns

    context.with_resource(cached_patterns())  # before the imports, which compile many
    from sgate.cli.support.triage_inputs import TriageInputs
    from sgate.triage.api import unreadable

    logs = logs or []
    if bool(logs) == (job is not None):
        raise InputError("Give either logs (- for standard input) or --job ID.")
    if as_json and markdown:
        raise InputError("Give --json or --markdown, not both.")
    inputs = TriageInputs(cluster, baseline, junit or [], repo, base, signatures or [])
    if explain:
        from sgate.report.llm import explanation_json, explanation_markdown, explanation_text

        inputs.warn_without_llm()

    def show(log: str, verdict: Verdict, named: bool) -> None:
        if as_json:
            explanation = inputs.explain(verdict) if explain else None
            more = {"explanation": explanation and explanation_json(explanation)} if explain else {}
            _print(json.dumps({**verdict_json(verdict), "log": log, **more}))
            return
        _print(_as_markdown(log, verdict, named) if markdown else _as_text(log, verdict, named))
        if explain and (explanation := inputs.explain(verdict)):  # the verdict does not wait for it
            _print((explanation_markdown if markdown else explanation_text)(explanation) + "\n" * named)

    if job is not None:
        show(*inputs.triage_job(job), True)
    errors = []
    for log in logs:
        try:
            show(log, inputs.triage_log(log), len(logs) > 1)
        except InputError as error:
            errors.append(str(error))
            if as_json and len(logs) > 1:  # so that the lines stay paired with the logs
                show(log, unreadable(str(error)), True)
    if errors:
        raise InputError("\n".join(map(plain, errors)))


def _as_markdown(log: str, verdict: Verdict, named: bool) -> str:
    return (f"### {markdown_text(log)}\n\n" if named else "") + verdict_markdown(verdict) + "\n"


def _as_text(log: str, verdict: Verdict, named: bool) -> str:
    text = verdict_text(verdict, colour=has_colour(sys.stdout))
    return f"{plain(log)}\n{text}\n" if named else text


def _print(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding), flush=True)
