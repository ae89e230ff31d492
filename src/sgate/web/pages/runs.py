"""The list of runs, one run, and one job."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any

from starlette.exceptions import HTTPException

from sgate.model.llm import Explanation
from sgate.model.page_rows import RunFilter, RunSummary
from sgate.model.run import JobRun, RunView, State
from sgate.report.llm import explanation_json
from sgate.report.run.attempts import Waits, is_untried
from sgate.report.run.early_failure import early_failure
from sgate.report.run.json import job_json, optional_verdict, run_heading_json, run_json
from sgate.report.run.timeline import Timeline
from sgate.store.liveness import Liveness, liveness, why_undriven
from sgate.store.overview import Listings
from sgate.tools.report_files import explanations
from sgate.web.page import Page, PageRequest

_JOBS_A_PAGE = 100
_RUNS_A_PAGE = 50
_MOST_LIVE_RUNS = 10_000
RUN_STATES = ("pending", "running", "passed", "failed", "error", "cancelled")


def runs_page(request: PageRequest) -> Page:
    """/runs: the runs that match the query, the newest first."""
    wanted = RunFilter(
        repo=request.text("repo"),
        pull_request=request.number("pr") or request.number("pull_request"),
        branch=request.text("branch"),
        state=request.text("state"),
        fingerprint=request.text("fingerprint"),
        before=request.number("before"),
    )
    if wanted.state not in (None, *RUN_STATES):
        raise HTTPException(400, f"“state” is one of {', '.join(RUN_STATES)}, not “{wanted.state}”.")
    found = list(islice(_matching(request, wanted), _RUNS_A_PAGE + 1))
    shown = found[:_RUNS_A_PAGE]
    data = {
        "runs": [_summary_json(*each) for each in shown],
        "next_before": shown[-1][0].run.id if len(found) > len(shown) else None,
    }
    query = asdict(wanted)
    query["pr"] = query.pop("pull_request")
    return Page("runs.html", data, {"summaries": shown, "query": query, "states": RUN_STATES})


def _matching(request: PageRequest, wanted: RunFilter) -> Iterator[tuple[RunSummary, Liveness]]:
    """At least a page of the runs that match, if there are so many. Pending ones are stored as running."""
    only_pending = wanted.state == State.PENDING
    stored, most = (
        (replace(wanted, state="running"), _MOST_LIVE_RUNS) if only_pending else (wanted, _RUNS_A_PAGE + 1)
    )
    for summary in Listings(request.store.database).runs(stored, most):
        live = liveness(request.store, summary.run)
        if live.shown_state is State.PENDING or not only_pending:
            yield replace(summary, job_states=live.job_states or summary.job_states), live


def run_page(request: PageRequest) -> Page:
    """/runs/RUN: a run's jobs and timeline. The HTML comes in pages, and the JSON whole."""
    view = request.store.runs.view(request.run().id)
    if not request.as_json:
        shown = _page_of_jobs(view, request.number("page") or 1)
        context = _context(request, shown.view, Waits(view, request.now))
        return Page("run.html", {}, {**context, "part": shown})
    data, explained = run_json(view), explanations(request.store.home, view)
    for job in data["jobs"]:
        job["explanation"] = _explanation_json(explained.get(job["name"]))
    return Page("run.html", {**data, "undriven": bool(why_undriven(request.store, view.run))})


def job_page(request: PageRequest) -> Page:
    """/runs/RUN/jobs/JOB: a job's attempts, steps and verdict."""
    view = job_view(request)
    [job], waits = view.jobs, waits_of_job(request, view)
    context = _context(request, view, waits)
    explanation = _explanation_json(context["explanations"].get(job.name))
    data: dict[str, Any] = {"run": view.run.id, **job_json(view, job, waits), "explanation": explanation}
    data["undriven"] = bool(context["undriven"])
    for shown, attempt in zip(data["attempts"], view.real_attempts(job), strict=True):
        shown["steps"] = [
            {"name": step.name, "passed": step.passed, "seconds": round(step.ended - step.started, 3)}
            for step in (attempt.result.steps if attempt.result else ())
        ]
    return Page("job.html", data, {**context, "job": job})


def job_view(request: PageRequest) -> RunView:
    """A view of the run with only the job that the path names. An unknown one gives status 404.

    This is quicker than the whole view of a large run.
    """
    run, name = request.run(), request.params["job"]
    with request.store.transaction(write=False):
        job, attempts = request.store.runs.job(run.id, name), request.store.runs.attempts(run.id, name)
    if not job:
        raise HTTPException(404, f"Run {run.id} has no job “{name}”.")
    return RunView(run, (job,), {name: attempts}, request.store.runs.is_collected(run.id))


def waits_of_job(request: PageRequest, view: RunView) -> Waits:
    """The waits for a `job_view`. The whole run is read only if a reason depends on it."""
    needs_all = any(is_untried(attempt) for attempts in view.attempts.values() for attempt in attempts)
    return Waits(request.store.runs.view(view.run.id) if needs_all else view, request.now)


@dataclass(frozen=True)
class _PageOfJobs:
    """One page of a run's jobs, as the template run_body.html gets it."""

    whole: RunView
    view: RunView  # with this page's jobs only
    page: int
    pages: int


def _page_of_jobs(whole: RunView, page: int) -> _PageOfJobs:
    """Cut one page out of a run's jobs. A page past the last has none.

    Failed and running jobs come first, unless the run fits one page: then it keeps the pipeline's order.
    """
    pages = max(1, math.ceil(len(whole.jobs) / _JOBS_A_PAGE))
    jobs = sorted(whole.jobs, key=lambda job: _urgency(whole, job)) if pages > 1 else whole.jobs
    shown = tuple(jobs[(page - 1) * _JOBS_A_PAGE : page * _JOBS_A_PAGE])
    return _PageOfJobs(whole, replace(whole, jobs=shown), page, pages)


def _urgency(view: RunView, job: JobRun) -> tuple[bool, ...]:
    state = State.FAILED if early_failure(view, job) else view.shown_state(job)
    by_state = (state is not urgent for urgent in (State.FAILED, State.ERROR, State.RUNNING))
    return *by_state, not (job.verdict or job.warnings), state.ended


def _context(request: PageRequest, view: RunView, waits: Waits) -> dict[str, Any]:
    return {
        "view": view,
        "timeline": Timeline(view, request.now),
        "waits": waits,
        "explanations": explanations(request.store.home, view),
        "undriven": why_undriven(request.store, view.run),
    }


def _explanation_json(explanation: Explanation | None) -> dict[str, Any] | None:
    return explanation_json(explanation) if explanation else None


def _summary_json(summary: RunSummary, live: Liveness) -> dict[str, Any]:
    verdict = summary.gravest.verdict if summary.gravest else None
    heading = {**run_heading_json(summary.run, live.shown_state), "undriven": bool(live.undriven)}
    return {**heading, "job_states": summary.job_states, "verdict": optional_verdict(verdict)}
