"""An order's one comment: first the answer, then the progress, then the outcome."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sgate.bot.requests.gate import context, is_withheld
from sgate.bot.text.markdown import code, fault_block, paragraphs
from sgate.bot.text.run import run_details
from sgate.forge.api import COMMENT_LIMIT
from sgate.model.bot import PipelineResult, RunRequest, Verb
from sgate.model.run import RunView, State
from sgate.report.links import PageLinks
from sgate.report.run.text import outcome_of

_MOST_WEAKENINGS = 20


def order_comment(order: RunRequest, views: Mapping[str, RunView], links: PageLinks, now: float) -> str:
    """`views` are by the path of the pipeline."""
    if not order.prepared:
        doing = "Starting a run of" if order.tests else f"Working on `/bot {order.command.verb.value}` for"
        where = f" Follow it [here]({links.page('runs', pr=order.pull)})." if order.tests else ""
        delay = (
            order.delay and f"The commit cannot be fetched yet; I keep trying.\n\n{fault_block(order.delay)}"
        )
        return paragraphs(f"{doing} commit {order.commit}{_asked_by(order)}.{where}", delay)
    room = (COMMENT_LIMIT - 5000) // max(1, len(order.parts))
    return paragraphs(
        *(part_markdown(order, part, views.get(part.path), links, now, room) for part in order.parts),
        *order.remarks,
        f"A force-push has removed commit {order.commit[:10]} from this pull request."
        if order.removed
        else None,
    )


def part_markdown(
    order: RunRequest, part: PipelineResult, view: RunView | None, links: PageLinks, now: float, room: int
) -> str:
    if part.state in (State.SKIPPED, State.REUSED):
        return _passed_untested(order, part, links)
    if not view:
        return paragraphs(
            f"**{code(part.path)} did not run** on commit {order.commit}.", fault_block(part.fault)
        )
    run = view.run
    is_empty = all(job.state is State.SKIPPED for job in view.jobs)
    outcome = "selected no job" if is_empty else outcome_of(run.state)
    opening = paragraphs(
        f"**[Run {run.id}]({links.run(run.id)}) of {code(run.pipeline)} {outcome}"
        f"{' (partly tested)' if run.partial else ''}** on commit {order.commit}{_asked_by(order)}.",
        *_consequences(order, part, view),
    )
    return paragraphs(opening, run_details(view, part, links, now, room - len(opening)))


def weakenings_markdown(weakenings: Sequence[str]) -> str:
    more = len(weakenings) - _MOST_WEAKENINGS
    pairs = (each.partition(": ") for each in weakenings[:_MOST_WEAKENINGS])
    listed = [f"- {what} {code(name)}" for what, _, name in pairs] + [f"- and {more} more"] * (more > 0)
    return "\n".join(["This pull request tests less than its base. It", "", *listed]) if listed else ""


def _consequences(order: RunRequest, part: PipelineResult, view: RunView) -> list[str]:
    run, said = view.run, []
    if order.stop and (run.state is State.CANCELLED or not run.state.ended):
        said.append(f"{'Cancelled' if run.state.ended else 'Being cancelled'}, because {order.stop}.")
    if run.partial:
        said.append(f"This run is partial, so it does not update the gating status {code(context(part))}.")
    if view.ended_paused:
        said.append("Pauses left nothing to test the change. Try `/bot run` again when they have ended.")
    elif run.state is State.ERROR:
        said.append(
            "The cluster kept it from ending, so nothing is known about the change. Try `/bot run` again."
        )
    if run.pipeline != part.gate:
        said.append(f"Until this is merged, the gate keeps the base branch's name, {code(context(part))}.")
    said.append(weakenings_markdown(part.weakenings))
    if is_withheld(order, part):
        said.append(f"So only a run that a maintainer commands passes the gate: `/bot run {order.commit}`.")
    if order.command.detailed_log and any(not job.state.ended for job in view.own_jobs):
        said.append("Each job's link leads to all its output, live.")
    return said


def _passed_untested(order: RunRequest, part: PipelineResult, links: PageLinks) -> str:
    who, reason = code(order.by or ""), order.command.reason
    how = (
        f"{who} skipped the tests"
        if order.command.verb is Verb.SKIP
        else f"{who} reused the full pass of [run {part.run}]({links.run(part.run or 0)})"
    )
    why = f" Reason: {code(reason)}" if reason else ""
    return f"**{code(context(part))} is passed** for commit {order.commit}: {how}.{why}"


def _asked_by(order: RunRequest) -> str:
    if order.by is None:
        return ", after a push"
    return f", {'approved' if order.command.verb is Verb.APPROVE else 'asked for'} by {code(order.by)}"
