"""Starts run requests: checks the commit out, then starts runs or records a maintainer's pass.

This is the slow part of a command, and comes after its first answer.
"""

from __future__ import annotations

from dataclasses import replace

from sgate.bot import tasks
from sgate.bot.commands.parse import CommandError
from sgate.bot.context import RepoContext, log
from sgate.bot.merge_groups.rules import GroupRefused, group_checkout, unless_weakened
from sgate.bot.requests import gate, lifecycle
from sgate.bot.requests.checkout import Checkout
from sgate.bot.requests.fetch import OUTAGE_TIMEOUT_S, CannotFetch
from sgate.bot.requests.plan import (
    Planned,
    gate_name,
    params_for,
    pipelines_of,
    plan_pipeline,
    selections_for,
    trigger_name,
)
from sgate.bot.requests.size_limits import TooLarge
from sgate.bot.requests.weakening import pipeline_at
from sgate.bot.text.markdown import code, some
from sgate.bot.text.merge import conflict_summary
from sgate.engine.plan.forecast import queue_depths
from sgate.forge.errors import ForgeError
from sgate.model.bot import PipelineResult, RunRequest, Verb
from sgate.model.errors import InputError
from sgate.model.merge import Member
from sgate.model.run import State
from sgate.model.trigger import TriggerKind
from sgate.protocol import steady
from sgate.source.linked.content import HostDown, LinkedError
from sgate.source.linked.find import find_linked
from sgate.source.merge import tree_of

_QUIET_S = 10  # until a failing fetch is mentioned
_REPLACED = "a later command or push replaced it"
_BASE_TOO = "The base branch has the same fault without this change. Once it is mended, comment `/bot run`."


def start_next(context: RepoContext, task: tasks.StartRequest | tasks.StartBranchRequest) -> None:
    """Start the oldest request that waits for this task, and schedule the task again for the next.

    They go in order, since each may stop those before it. A failed fetch raises, so that it is retried.
    """
    with context.reading() as store:
        waiting = [request for request in store.requests.unsettled() if not request.prepared]
    if not (request := next((first for first in waiting if tasks.to_start(first) == task), None)):
        return
    try:
        _prepare(context, request)
    except (CommandError, TooLarge, GroupRefused) as error:
        if request.results:
            _finish(context, request, _announced_as(request, State.FAILED, str(error)))
        else:
            _finish(context, request, [], str(error))
    except Exception as error:
        if not isinstance(error, CannotFetch | ForgeError):
            log.exception("%s: cannot prepare %s", context.repo.name, request.key)
            why = "A fault on sgate's side kept it from starting. Its log has the details."
            _give_up(context, request, why)
        elif steady.now() > request.created + OUTAGE_TIMEOUT_S and request.fetch_error:
            _give_up(context, request, str(error))
        else:
            _note_fetch_error(context, request, str(error))
            raise
    context.schedule(task)


def _prepare(context: RepoContext, request: RunRequest) -> None:
    if request.stop_reason and not _started(context, request):
        remark = f"Nothing was done for commit {request.head}, because {request.stop_reason}."
        _finish(context, request, _announced_as(request, State.CANCELLED, "Nothing was run."), remark)
        return
    if request.runs_tests:
        request = _with_base(context, request)
        _run(context, request, _checkout_to_run(context, request))
        return
    mirror, limit_mb = context.mirror, context.size_limit_mb(request.outsider)
    branch = request.base_branch
    checkout = mirror.checkout(request.key, request.head, branch, request.pull, request.created, limit_mb)
    if request.command.verb is Verb.SKIP:
        _finish(context, request, _results_for_all(context, request, checkout, State.SKIPPED))
    else:
        _reuse(context, request, checkout)


def _with_base(context: RepoContext, request: RunRequest) -> RunRequest:
    """Store the base branch's tip in a pull request's request, so that a restart finds the same base."""
    if request.base or not request.pull:
        return request
    base = context.mirror.tip(request.base_branch, request.created)
    with context.writing() as store:
        store.requests.save(replace(store.requests.get(request.id), base=base))
    return replace(request, base=base)


def _checkout_to_run(context: RepoContext, request: RunRequest) -> Checkout:
    """A pull request's merge, a merge group, or a commit of a branch as it is."""
    if request.trigger is TriggerKind.MERGE_GROUP:
        return group_checkout(context, request)
    key, asked, limit_mb = request.key, request.created, context.size_limit_mb(request.outsider)
    if not request.pull:
        return context.mirror.checkout(key, request.head, request.branch, None, asked)
    members = [Member(request.pull, request.head, request.outsider)]
    return context.mirror.merged(key, request.base_branch, members, asked, request.base, limit_mb)


def _results_for_all(
    context: RepoContext, request: RunRequest, checkout: Checkout, state: State, error: str = ""
) -> list[PipelineResult]:
    """Results that decide every gate without a run."""
    names = {path: gate_name(checkout, path) for path in pipelines_of(context, request)}
    gates = gate.has_statuses(request)
    return [PipelineResult(path, name, state, is_gating=gates, error=error) for path, name in names.items()]


def _run(context: RepoContext, request: RunRequest, checkout: Checkout) -> None:
    if checkout.conflicts:
        _report_conflict(context, request, checkout)
        return
    try:
        checkout.fill()
        planned = _plan(context, request, checkout)  # which may read the base's submodules
    except LinkedError as error:
        _report_incomplete(context, request, checkout, error)
        return
    for run in _stop_earlier(context, request, _REPLACED):
        context.shared.server.cancel(run)  # before the new ones start
    results = [start_pipeline(context, pipeline, checkout) for pipeline in planned]
    _finish(context, request, results, *_remarks(checkout))


def _plan(context: RepoContext, request: RunRequest, checkout: Checkout) -> list[Planned]:
    _check_reuse_from(context, request)
    selections = selections_for(context, request, checkout)
    params = params_for(request, checkout, list(selections))
    planned = [
        plan_pipeline(context, request, checkout, path, selections[path], params[path]) for path in params
    ]
    if request.trigger is TriggerKind.MERGE_GROUP:
        return [unless_weakened(context, request, checkout, pipeline) for pipeline in planned]
    return planned


def _report_conflict(context: RepoContext, request: RunRequest, checkout: Checkout) -> None:
    """Fail every gate, even for a partial run: an earlier pass was of a merge that can no longer be made."""
    summary = conflict_summary(checkout.conflicts[0], request.base_branch)
    results = _results_for_all(context, request, checkout, State.FAILED, summary)
    with context.writing() as store:
        _stop_earlier(context, request, _REPLACED)
        store.requests.save(replace(store.requests.get(request.id), conflicts=checkout.conflicts))
        _finish(context, request, results)


def _report_incomplete(
    context: RepoContext, request: RunRequest, checkout: Checkout, error: LinkedError
) -> None:
    """Decide every gate without a run, since a submodule or Git LFS file cannot be had."""
    state = State.ERROR if isinstance(error, HostDown) else State.FAILED
    results = _results_for_all(context, request, checkout, state, checkout.relative(error))
    remarks = [_BASE_TOO] if _base_lacks_too(request, checkout, error) else []
    with context.writing():
        _stop_earlier(context, request, _REPLACED)
        _finish(context, request, results, *remarks)


def _base_lacks_too(request: RunRequest, checkout: Checkout, error: LinkedError) -> bool:
    """Whether a pull request's base meets the same error. What an outsider is refused, the base may have."""
    if not (request.pull and request.base) or request.outsider or isinstance(error, HostDown):
        return False
    try:
        find_linked(checkout.repository, request.base)
    except (LinkedError, CannotFetch, ForgeError) as other:
        return str(other) == str(error)
    return False


def _remarks(checkout: Checkout) -> list[str]:
    base = checkout.revision.base
    if base and checkout.merges and checkout.merges[-1].tree == tree_of(checkout.repository, base):
        return ["The merge changes no file: the base branch has all of this already."]
    return []


def start_pipeline(context: RepoContext, planned: Planned, checkout: Checkout) -> PipelineResult:
    """Start the run of a planned pipeline, or find the one that it has."""
    result, options, plan = planned
    if not plan:
        return result
    try:
        run = context.shared.server.start(options, plan)
    except InputError as error:
        return replace(result, state=State.FAILED, error=checkout.relative(error))
    context.log_info("run %d of %s starts on %s", run.id, run.pipeline, checkout.revision.head[:10])
    jobs = context.shared.store.runs.view(run.id).jobs
    with context.shared.server.clusters() as clusters:
        queues = queue_depths(clusters, [job for job in jobs if job.state is State.PAUSED])
    # A merge group that selects no job passes, since silence would block the queue.
    is_whole = not run.partial or run.trigger.kind is TriggerKind.MERGE_GROUP
    return replace(result, run=run.id, is_gating=result.is_gating and is_whole, queues=queues)


def _check_reuse_from(context: RepoContext, request: RunRequest) -> None:
    if (wanted := request.command.reuse_from) is None:
        return
    try:
        repo = context.shared.store.runs.find(wanted).repo
    except InputError:
        repo = None
    if repo != context.repo.name:
        raise CommandError(
            f"This repository has no run {wanted}. Name one that it has, or write `--reuse-test` alone."
        )


def _reuse(context: RepoContext, request: RunRequest, checkout: Checkout) -> None:
    """Pass the head on the earlier full passes in its pull request.

    An outsider's pass does not count, here as in all reuse.
    """
    assert request.pull
    with context.reading() as store:
        earlier = store.requests.of_pull(request.pull)
    earlier = [old for old in earlier if old.base_branch == request.base_branch]
    passes = [(old, result) for old in earlier for result in old.results if gate.is_full_pass(old, result)]
    last = {result.path: (old, result) for old, result in passes if not old.outsider}
    unexcused = {path: _now_required(context, checkout, result) for path, (_, result) in last.items()}
    reused = {path: (old, result.run) for path, (old, result) in last.items() if not unexcused[path]}
    runs = {path: run for path, (_, run) in reused.items()}
    results = [
        PipelineResult(path, gate_name(checkout, path), State.REUSED, runs[path], is_gating=True)
        for path in context.repo.pipelines
        if path in runs
    ]
    remarks = [
        f"{code(path)} has no earlier full pass in this pull request to reuse"
        f"{' (runs as an outsider do not count)' if any(old.outsider for old, _ in passes) else ''}. "
        'Use `/bot run`, or `/bot skip --comment "REASON"`.'
        for path in context.repo.pipelines
        if path not in last
    ]
    remarks += [
        f"The last full pass of {code(path)} is not reused: {some(names)} did not pass in it, and this "
        "commit no longer allows that. Use `/bot run`."
        for path, names in unexcused.items()
        if names
    ]
    remarks += [
        f"Run {run} tested commit {old.head[:10]} on {code(old.base_branch)} at {old.base[:10]}."
        for old, run in reused.values()
        if old.base
    ]
    with context.writing():
        if results:
            _stop_earlier(context, request, f"{code(request.by or '')} reused an earlier pass")
        _finish(context, request, results, *remarks)


def _now_required(context: RepoContext, checkout: Checkout, result: PipelineResult) -> list[str]:
    """The jobs that a run passed without, by `allow_failure`, and that the head has made required."""
    if not (pipeline := pipeline_at(checkout, checkout.revision.tested, result.path)):
        return []
    required = {job.name for job in pipeline.jobs} - pipeline.jobs_that_may_fail()
    jobs = context.shared.store.runs.view(result.run).own_jobs
    passed = {job.name for job in jobs if job.state in (State.PASSED, State.REUSED)}
    return [name for name in result.selected if name in required and name not in passed]


def _stop_earlier(context: RepoContext, request: RunRequest, why: str) -> list[int]:
    """Stop the pull request's earlier requests, and return their live runs. Publishing cancels them."""
    if not request.pull:  # each commit of a branch gets its own result
        return []
    stopped = lifecycle.stop(context, request.pull, why, lambda old: old.id < request.id)
    return [result.run for old in stopped for result in old.results if result.run and not result.state.ended]


def _started(context: RepoContext, request: RunRequest) -> list[int]:
    """The runs that were created before a kill or an error kept them from being recorded."""
    names = (trigger_name(context, request.key, path) for path in pipelines_of(context, request))
    return [run.id for run in map(context.shared.store.runs.asked_by, names) if run]


def _give_up(context: RepoContext, request: RunRequest, why: str) -> None:
    for run in _started(context, request):
        context.shared.server.cancel(run)
    results = [PipelineResult(path, "", State.ERROR, error=why) for path in pipelines_of(context, request)]
    _finish(context, request, _announced_as(request, State.ERROR, why) or results)


def _announced_as(request: RunRequest, state: State, why: str) -> list[PipelineResult]:
    """The end of the gates that a request has shown as pending before its start, as a merge group's does."""
    return [replace(result, state=state, summary="", error=why) for result in request.results]


def _note_fetch_error(context: RepoContext, request: RunRequest, why: str) -> None:
    """Record why the fetch fails, once it has failed for long enough to be worth a comment."""
    if not request.fetch_error and steady.now() > request.created + _QUIET_S:
        with context.writing() as store:
            context.update(replace(store.requests.get(request.id), fetch_error=why))


def _finish(context: RepoContext, request: RunRequest, results: list[PipelineResult], *remarks: str) -> None:
    """Record the request as prepared, with a result for each pipeline."""
    with context.writing() as store:
        request = store.requests.get(request.id)  # it may have been stopped meanwhile
        remarks += request.remarks
        context.update(replace(request, prepared=True, results=tuple(results), remarks=remarks))
