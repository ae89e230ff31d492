"""Turns orders into runs or passes. This is the slow part of a command, and comes after its answer."""

from __future__ import annotations

import time
from dataclasses import replace

from sgate.bot import tasks
from sgate.bot.commands.parse import CommandError
from sgate.bot.context import RepoContext, log
from sgate.bot.requests import gate, lifecycle
from sgate.bot.requests.checkout import CannotFetch, Checkout
from sgate.bot.requests.plan import Planned, fitted, gate_name, plan_part, request_of
from sgate.bot.requests.size_limits import TooLarge
from sgate.bot.text.markdown import code
from sgate.engine.clusters import Clusters
from sgate.engine.server.queues import queue_depths
from sgate.forge.api import ForgeError
from sgate.model.bot import PipelineResult, RunRequest, Verb
from sgate.model.errors import InputError
from sgate.model.run import State
from sgate.model.trigger import TriggerKind

_QUIET_S, _PATIENCE_S = 10, 3600  # until a fetch that fails is mentioned, and until it is given up


def prepare(watch: RepoContext, task: tasks.StartRequest | tasks.StartPostMerge) -> None:
    """The oldest order of a pull request (0: of the default branch), since each may stop those before it."""
    with watch.reading() as memory:
        due = [
            each for each in memory.orders.unsettled() if not each.prepared and tasks.to_start(each) == task
        ]
    if not due:
        return
    order = due[0]
    try:
        _prepare(watch, order)
    except (CommandError, TooLarge) as mistake:
        _finish(watch, order, [], str(mistake))
    except Exception as error:
        if not isinstance(error, CannotFetch | ForgeError):
            log.exception("%s: cannot prepare %s", watch.repo.name, order.key)
            _give_up(watch, order, "A fault on sgate's side kept it from starting. Its log has the details.")
        elif time.time() > order.created + _PATIENCE_S and order.delay:
            _give_up(watch, order, str(error))
        else:
            _note_delay(watch, order, str(error))
            raise
    watch.schedule(task)


def _prepare(watch: RepoContext, order: RunRequest) -> None:
    if order.stop and not _started(watch, order):
        _finish(watch, order, [], f"Nothing was done for commit {order.commit}, because {order.stop}.")
        return
    branch = order.branch if order.trigger is TriggerKind.MERGE else order.base_branch
    limit_mb = watch.size_limit_mb(order.outsider)
    checkout = watch.mirror.checkout(order.key, order.commit, branch, order.pull, order.created, limit_mb)
    if order.command.verb is Verb.SKIP:
        paths = watch.repo.pipelines
        _finish(
            watch,
            order,
            [PipelineResult(path, gate_name(checkout, path), State.SKIPPED, gates=True) for path in paths],
        )
    elif order.command.verb is Verb.REUSE:
        _reuse(watch, order, checkout)
    else:
        _run(watch, order, checkout)


def _run(watch: RepoContext, order: RunRequest, checkout: Checkout) -> None:
    checkout.fill()
    _check_reuse_from(watch, order)
    planned = [plan_part(watch, order, checkout, *each) for each in fitted(watch, order, checkout).items()]
    for run in _stop_earlier(watch, order, "a later command or push replaced it"):
        watch.shared.service.cancel(run)  # before the new ones start
    _finish(watch, order, [_start(watch, each, checkout) for each in planned])


def _start(watch: RepoContext, planned: Planned, checkout: Checkout) -> PipelineResult:
    part, options, plan = planned
    if not plan:
        return part
    try:
        run = watch.shared.service.start(options, plan)
    except InputError as error:
        return replace(part, state=State.FAILED, fault=checkout.relative(error))
    watch.say("run %d of %s starts on %s", run.id, run.pipeline, checkout.revision.head[:10])
    jobs = watch.shared.store.runs.view(run.id).jobs
    with Clusters(watch.shared.site, watch.shared.home) as clusters:
        queues = queue_depths(clusters, [job for job in jobs if job.state is State.PAUSED])
    return replace(part, run=run.id, gates=not run.partial, queues=queues)


def _check_reuse_from(watch: RepoContext, order: RunRequest) -> None:
    if (wanted := order.command.reuse_from) is None:
        return
    try:
        repo = watch.shared.store.runs.find(wanted).repo
    except InputError:
        repo = None
    if repo != watch.repo.name:
        raise CommandError(
            f"This repository has no run {wanted}. Name one that it has, or write `--reuse-test` alone."
        )


def _reuse(watch: RepoContext, order: RunRequest, checkout: Checkout) -> None:
    """An outsider's pass is no ground for another commit's, here as in all reuse."""
    assert order.pull
    with watch.reading() as memory:
        earlier = [
            each for each in memory.orders.of_pull(order.pull) if each.base_branch == order.base_branch
        ]
    passes = [(each, part) for each in earlier for part in each.parts if gate.is_full_pass(each, part)]
    runs = {part.path: part.run for each, part in passes if not each.outsider}
    parts = [
        PipelineResult(path, gate_name(checkout, path), State.REUSED, runs[path], gates=True)
        for path in watch.repo.pipelines
        if path in runs
    ]
    remarks = [
        f"{code(path)} has no earlier full pass in this pull request to reuse"
        f"{' (runs as an outsider do not count)' if any(each.outsider for each, _ in passes) else ''}. "
        'Use `/bot run`, or `/bot skip --comment "REASON"`.'
        for path in watch.repo.pipelines
        if path not in runs
    ]
    with watch.writing():
        if parts:
            _stop_earlier(watch, order, f"{code(order.by or '')} reused an earlier pass")
        _finish(watch, order, parts, *remarks)


def _stop_earlier(watch: RepoContext, order: RunRequest, why: str) -> list[int]:
    """Returns their live runs, which each order's report cancels."""
    stopped = lifecycle.stop(watch, order.pull, why, lambda each: each.id < order.id) if order.pull else []
    return [part.run for each in stopped for part in each.parts if part.run and not part.state.ended]


def _started(watch: RepoContext, order: RunRequest) -> dict[str, int]:
    """The runs that were made before a kill or a fault kept them from being noted."""
    runs = {
        path: watch.shared.store.runs.asked_by(request_of(watch, order, path))
        for path in watch.repo.pipelines
    }
    return {path: run.id for path, run in runs.items() if run}


def _give_up(watch: RepoContext, order: RunRequest, why: str) -> None:
    for run in _started(watch, order).values():
        watch.shared.service.cancel(run)
    parts = [PipelineResult(path, "", State.ERROR, fault=why) for path in watch.repo.pipelines]
    _finish(watch, order, parts)


def _note_delay(watch: RepoContext, order: RunRequest, why: str) -> None:
    if not order.delay and time.time() > order.created + _QUIET_S:
        with watch.writing() as memory:
            watch.update(replace(memory.orders.get(order.id), delay=why))


def _finish(watch: RepoContext, order: RunRequest, parts: list[PipelineResult], *remarks: str) -> None:
    with watch.writing() as memory:
        order = memory.orders.get(order.id)  # it may have been stopped meanwhile
        watch.update(replace(order, prepared=True, parts=tuple(parts), remarks=(*remarks, *order.remarks)))
