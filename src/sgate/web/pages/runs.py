"""The list of runs, one run, and one job."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

from starlette.exceptions import HTTPException

from sgate.model.llm import Explanation
from sgate.model.overview import RunFilter, RunSummary
from sgate.model.run import JobRun, RunView, State
from sgate.report.llm import explanation_json
from sgate.report.run.json import job_json, optional_verdict, run_heading_json, run_json
from sgate.report.run.timeline import Timeline
from sgate.store.lease import is_leased
from sgate.store.overview import Listings
from sgate.tools.report_files import explanations
from sgate.web.page import Page, PageRequest

JOBS_A_PAGE = 100
_RUNS_A_PAGE = 50
RUN_STATES = ("running", "passed", "failed", "error", "cancelled")


@dataclass(frozen=True)
class RunPart:
    whole: RunView
    view: RunView  # with this page's jobs only
    page: int
    pages: int


def run_part(whole: RunView, page: int) -> RunPart:
    """A run that fits one page keeps the pipeline's order. A page past the last is the last."""
    pages = max(1, math.ceil(len(whole.jobs) / JOBS_A_PAGE))
    page = min(page, pages)
    jobs = sorted(whole.jobs, key=lambda job: _urgency(whole, job)) if pages > 1 else whole.jobs
    shown = tuple(jobs[(page - 1) * JOBS_A_PAGE : page * JOBS_A_PAGE])
    return RunPart(whole, replace(whole, jobs=shown), page, pages)


def _urgency(view: RunView, job: JobRun) -> tuple[bool, ...]:
    state = view.shown_state(job)
    return (
        *(state is not each for each in (State.FAILED, State.ERROR, State.RUNNING)),
        not (job.verdict or job.warnings),
        state.ended,
    )


def runs_page(visit: PageRequest) -> Page:
    wanted = RunFilter(
        repo=visit.text("repo"),
        pull_request=visit.number("pr") or visit.number("pull_request"),
        branch=visit.text("branch"),
        state=visit.text("state"),
        fingerprint=visit.text("fingerprint"),
        before=visit.number("before"),
    )
    if wanted.state not in (None, *RUN_STATES):
        raise HTTPException(400, f"“state” is one of {', '.join(RUN_STATES)}, not “{wanted.state}”.")
    found = Listings(visit.store.database).runs(wanted, _RUNS_A_PAGE + 1)
    shown = found[:_RUNS_A_PAGE]
    data = {
        "runs": [_summary_json(each) for each in shown],
        "next_before": shown[-1].run.id if len(found) > len(shown) else None,
    }
    query = asdict(wanted)
    query["pr"] = query.pop("pull_request")
    return Page("runs.html", data, {"summaries": shown, "query": query, "states": RUN_STATES})


def run_page(visit: PageRequest) -> Page:
    run = visit.run()
    driven = is_leased(visit.store.home.run_folder(run.id))
    view = visit.store.runs.view(run.id)
    if not visit.as_json:
        part, undriven = run_part(view, visit.number("page") or 1), not (driven or view.run.state.ended)
        return Page("run.html", {}, {**_context(visit, part.view), "part": part, "undriven": undriven})
    data, said = run_json(view), explanations(visit.store.home, view)
    for job in data["jobs"]:
        job["explanation"] = _explanation_json(said.get(job["name"]))
    return Page("run.html", data)


def job_page(visit: PageRequest) -> Page:
    view = job_view(visit)
    [job], context = view.jobs, _context(visit, view)
    explanation = _explanation_json(context["explanations"].get(job.name))
    data: dict[str, Any] = {"run": view.run.id, **job_json(view, job), "explanation": explanation}
    for shown, attempt in zip(data["attempts"], view.real_attempts(job), strict=True):
        shown["steps"] = [
            {"name": step.name, "passed": step.passed, "seconds": round(step.ended - step.started, 3)}
            for step in (attempt.result.steps if attempt.result else ())
        ]
    return Page("job.html", data, {**context, "job": job})


def job_view(visit: PageRequest) -> RunView:
    """Of the one job that the path names."""
    run, name = visit.run(), visit.params["job"]
    found = Listings(visit.store.database).job(run.id, name)
    if not found:
        raise HTTPException(404, f"Run {run.id} has no job “{name}”.")
    return RunView(run, (found[0],), {name: found[1]})


def _context(visit: PageRequest, view: RunView) -> dict[str, Any]:
    return {
        "view": view,
        "timeline": Timeline(view, visit.now),
        "explanations": explanations(visit.store.home, view),
    }


def _explanation_json(explanation: Explanation | None) -> dict[str, Any] | None:
    return explanation_json(explanation) if explanation else None


def _summary_json(summary: RunSummary) -> dict[str, Any]:
    verdict = summary.gravest.verdict if summary.gravest else None
    return {
        **run_heading_json(summary.run),
        "job_states": summary.job_states,
        "verdict": optional_verdict(verdict),
    }
