"""The one comment of a run request, which is first the answer, then the progress, then the outcome."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sgate.bot.requests.gate import is_withheld, status_name
from sgate.bot.text.markdown import code, error_block, paragraphs, some
from sgate.bot.text.merge import conflict_markdown, numbers, tested_markdown
from sgate.bot.text.run import run_details
from sgate.forge.sizes import COMMENT_LIMIT
from sgate.model.bot import PipelineResult, RunRequest, Verb
from sgate.model.run import RunView, State
from sgate.report.links import PageLinks
from sgate.report.run.benchmark import unsettled
from sgate.report.run.text import assignments, outcome_of

_MOST_WEAKENINGS = 20


def request_comment(request: RunRequest, views: Mapping[str, RunView], links: PageLinks, now: float) -> str:
    """The comment as the request now stands. `views` are its runs, by the path of the pipeline."""
    if not request.prepared:
        verb, error = request.command.verb.value, request.fetch_error
        doing = "Starting a run of" if request.runs_tests else f"Working on `/bot {verb}` for"
        where = f" Follow it [here]({links.page('runs', pr=request.pull)})." if request.runs_tests else ""
        delay = error and f"The commit cannot be fetched yet; I keep trying.\n\n{error_block(error)}"
        return paragraphs(f"{doing} commit {request.head}{_asked_by(request)}.{where}", delay)
    removed = f"A force-push has removed commit {request.head[:10]} from this pull request."
    room = (COMMENT_LIMIT - 5000) // max(1, len(request.results))
    sections = (
        result_markdown(request, result, views.get(result.path), links, now, room)
        for result in request.results
    )
    said = [_conflicts(request)] if request.conflicts else sections
    return paragraphs(*said, *request.remarks, removed if request.removed else None)


def group_comment(request: RunRequest, views: Mapping[str, RunView], links: PageLinks, now: float) -> str:
    """The comment for the last pull request of a merge group; empty unless one of its pipelines is red."""
    if not (red := [result for result in request.results if result.state in (State.FAILED, State.ERROR)]):
        return ""
    room = (COMMENT_LIMIT - 5000) // len(red)
    sections = (result_markdown(request, result, views.get(result.path), links, now, room) for result in red)
    ahead = numbers(request.members[:-1])
    return paragraphs(
        f"The merge queue's test of this pull request, on top of {code(request.base_branch)} at "
        f"{request.base[:10]}{ahead and ' and of '}{ahead}, did not pass.",
        ahead and "A failure may also come from a pull request ahead, whose own group then fails too.",
        *sections,
    )


def _conflicts(request: RunRequest) -> str:
    told = (conflict_markdown(each, request.base_branch, request.base) for each in request.conflicts)
    return paragraphs("**Nothing was run, because the merge cannot be made.**", *told)


def result_markdown(
    request: RunRequest, result: PipelineResult, view: RunView | None, links: PageLinks, now: float, room: int
) -> str:
    """The section on one pipeline, in about `room` characters at most."""
    if result.state in (State.SKIPPED, State.REUSED):
        return _passed_untested(request, result, links)
    if not view:
        base = request.base and f", with {code(request.base_branch)} at {request.base} as its base"
        opening = f"**{code(result.path)} did not run** on commit {request.head}{base}."
        return paragraphs(opening, error_block(result.error))
    run = view.run
    is_empty = all(job.state is State.SKIPPED for job in view.jobs)
    outcome = "selected no job" if is_empty else outcome_of(view.shown_run_state)
    opening = paragraphs(
        f"**[Run {run.id}]({links.run(run.id)}) of {code(run.pipeline)} {outcome}"
        f"{' (partly tested)' if run.partial else ''}** on commit {request.head}{_asked_by(request)}.",
        tested_markdown(run.revision, request.base_branch) if request.pull and request.base else None,
        *_consequences(request, result, view),
    )
    return paragraphs(opening, run_details(view, result, links, now, room - len(opening)))


def weakenings_markdown(weakenings: Sequence[str]) -> str:
    """The list of the ways in which a pull request tests less than its base; empty for none."""
    more = len(weakenings) - _MOST_WEAKENINGS
    pairs = (weakening.partition(": ") for weakening in weakenings[:_MOST_WEAKENINGS])
    listed = [f"- {what} {code(name)}" for what, _, name in pairs] + [f"- and {more} more"] * (more > 0)
    return "\n".join(["This pull request tests less than its base. It", "", *listed]) if listed else ""


def _consequences(request: RunRequest, result: PipelineResult, view: RunView) -> list[str]:
    """Paragraphs on what the run means for the gate, and on what to do next."""
    run, gate, said = view.run, code(status_name(result)), []
    again = "Try `/bot run` again" if request.pull else "Queue it again"
    if (reason := request.stop_reason) and (run.state is State.CANCELLED or not run.state.ended):
        said.append(f"{'Cancelled' if run.state.ended else 'Being cancelled'}, because {reason}.")
    if run.params:
        given = some(assignments(run))
        said.append(f"It has the parameters {given}, so it does not update the gating status {gate}.")
    elif result.is_unearned:
        cure = '`/bot skip --comment "REASON"`'
        said.append(f"No required job passed, so {gate} stays pending. A maintainer can pass it with {cure}.")
    elif run.partial and not result.is_gating:
        said.append(f"This run is partial, so it does not update the gating status {gate}.")
    if view.ended_paused:
        said.append(f"Pauses left nothing to test the change. {again} when they have ended.")
    elif run.state is State.ERROR:
        cluster = f"The cluster kept it from ending, so nothing is known about the change. {again}."
        said.append(unsettled(view, code) or cluster)
    if run.pipeline != result.gate and request.pull:
        said.append(f"Until this is merged, the gate keeps the base branch's name, {gate}.")
    said.append(weakenings_markdown(result.weakenings))
    if is_withheld(request, result):
        said.append(f"So only a run that a maintainer commands passes the gate: `/bot run {request.head}`.")
    if request.command.detailed_log and any(not job.state.ended for job in view.own_jobs):
        said.append("Each job's link leads to all its output, live.")
    return said


def _passed_untested(request: RunRequest, result: PipelineResult, links: PageLinks) -> str:
    who, reason = code(request.by or ""), request.command.reason
    if request.command.verb is Verb.SKIP:
        how = f"{who} skipped the tests"
    else:
        how = f"{who} reused the full pass of [run {result.run}]({links.run(result.run or 0)})"
    why = f" Reason: {code(reason)}" if reason else ""
    return f"**{code(status_name(result))} is passed** for commit {request.head}: {how}.{why}"


def _asked_by(request: RunRequest) -> str:
    if request.by is None:
        return "" if request.members else ", after a push"
    return f", {'approved' if request.command.verb is Verb.APPROVE else 'asked for'} by {code(request.by)}"
