"""Works out a commit's gates, the statuses that allow or block a merge, from its run requests. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sgate.forge.sizes import description, shortened
from sgate.model.bot import PipelineResult, RunRequest, SeenPull, Verb
from sgate.model.forge import CommitStatus
from sgate.model.run import JobRun, State
from sgate.model.trigger import TriggerKind
from sgate.report.links import PageLinks

_WORST_FIRST = ("failure", "error", "pending", "success")
STATUS_OF = {
    State.PENDING: "pending",
    State.RUNNING: "pending",
    State.PASSED: "success",
    State.REUSED: "success",
    State.FAILED: "failure",
}


def status_name(result: PipelineResult) -> str:
    """The name of a pipeline's gating status on the forge."""
    return f"sgate/{result.gate}"


def has_statuses(request: RunRequest) -> bool:
    """Whether the runs that the request starts put gates, statuses and checks on its head."""
    return request.trigger in (TriggerKind.PULL_REQUEST, TriggerKind.MERGE, TriggerKind.MERGE_GROUP)


def is_withheld(request: RunRequest, result: PipelineResult) -> bool:
    """Whether a pass does not count, because the change tests less and no maintainer commanded the run."""
    return bool(result.weakenings) and not request.by_maintainer


def is_full_pass(request: RunRequest, result: PipelineResult) -> bool:
    """Whether a run really passed, in a way that passes the gate."""
    has_passed = result.is_gating and result.state is State.PASSED
    return has_passed and not (result.is_unearned or is_withheld(request, result))


def job_status(request: RunRequest, result: PipelineResult, job: JobRun) -> str:
    """The state of a job's own status.

    A forge has no state for an allowed failure, and a red one would mark the whole commit. But a branch's
    rules may require this very status, so a change cannot turn it green by allowing its own failure.
    """
    is_excused = job.is_allowed_failure or (job.may_fail and result.state is State.PASSED)
    if is_excused and not (is_withheld(request, result) or result.is_unearned):
        return "success"
    return STATUS_OF.get(job.state, "error")


def gates(requests: Sequence[RunRequest], pulls: Sequence[SeenPull], links: PageLinks) -> list[CommitStatus]:
    """The gating statuses of one commit.

    `requests` are those on that commit, oldest first; `pulls` are the open pull requests whose head it is.

    A forge keeps statuses by commit, but what a run selects and what counts as weakening depend on the base.
    So the newest request for each base decides, and the worst base is shown. A merge group's result is none
    for a pull request, since a writer can make a branch that looks like a group.
    """

    def base_of(request: RunRequest) -> str | None:
        return None if pulls and request.trigger is TriggerKind.MERGE_GROUP else request.base_branch

    newest = {
        (base_of(request), result.path): (request, result)
        for request in requests
        for result in request.results
        if result.is_gating
    }
    if not newest:
        return []
    last = max((request for request, _ in newest.values()), key=lambda request: request.id)
    bases = {pull.base_branch for pull in pulls} or {last.base_branch}
    found: list[CommitStatus] = []
    for request, result in newest.values():
        if base_of(request) in bases:
            found.append(_status(request, result, requests, links))
        for base in sorted(base for base in bases if (base, result.path) not in newest):
            untested = f"Not tested as a change to {base or 'the default branch'}. Comment /bot run."
            found.append(CommitStatus(status_name(result), "pending", untested))
    return [_worst(name, found) for name in dict.fromkeys(status.context for status in found)]


def _worst(name: str, statuses: Sequence[CommitStatus]) -> CommitStatus:
    """The worst status of this name. GitHub takes names that differ only in case for one."""
    alike = (status for status in statuses if status.context.lower() == name.lower())
    return replace(min(alike, key=lambda status: _WORST_FIRST.index(status.state)), context=name)


def _status(
    request: RunRequest, result: PipelineResult, requests: Sequence[RunRequest], links: PageLinks
) -> CommitStatus:
    state, text = STATUS_OF.get(result.state, "error"), result.summary or result.error
    if result.state is State.SKIPPED:
        state, text = "success", f"Skipped by {request.by}: {request.command.reason}"
    elif result.state is State.REUSED:
        reason = request.command.reason
        text = f"{request.by} reused run {result.run}{reason and ': '}{reason}"
    elif result.state is State.PASSED and is_withheld(request, result):
        state, text = "failure", f"Needs a run commanded by a maintainer: the change {result.weakenings[0]}"
    elif result.is_unearned:
        state = "pending"
    elif result.state is State.CANCELLED and any(_will_replace(other, request) for other in requests):
        state, text = "pending", "A new run is starting."
    if text and request.base and result.state is not State.CANCELLED:
        base, text = f" Base {request.base[:10]}.", f"{text.removesuffix('.')}."
        text = shortened(description(text), len(description(text + base)) - len(base)) + base
    return CommitStatus(status_name(result), state, text, links.run(result.run) if result.run else None)


def _will_replace(later: RunRequest, request: RunRequest) -> bool:
    """Whether `later` is a newer request for a full result that has yet to start."""
    is_full = later.command.verb is not Verb.RUN or not later.command.narrows
    return later.id > request.id and not later.prepared and not later.stop_reason and is_full
