"""Runs the bot's bisections, and tells their results to whoever waits for them."""

from __future__ import annotations

from dataclasses import replace

from sgate.bot import tasks
from sgate.bot.context import RepoContext, log
from sgate.bot.default_branch.ends import good_commit, is_update_of, may_blame
from sgate.bot.default_branch.stored import BISECTIONS, BLAMED, FAILURES
from sgate.bot.requests.checkout import Checkout
from sgate.bot.requests.fetch import OUTAGE_TIMEOUT_S, CannotFetch
from sgate.bot.requests.plan import check_files
from sgate.bot.text.bisection import BisectionView, answer, culprit_comment
from sgate.forge.errors import RefusedError
from sgate.model.bisection import BisectRequest
from sgate.model.default_branch import BlamedPull, BotBisection
from sgate.model.errors import InputError, SgateError
from sgate.model.job import Selection
from sgate.model.trigger import Trigger, TriggerKind
from sgate.protocol import steady
from sgate.store.bot import BotStore


def save(context: RepoContext, bisection: BotBisection) -> None:
    """Store a new or changed bisection that has not ended, and schedule its task."""
    with context.writing() as store:
        store.records(BISECTIONS).save(bisection.key, bisection)
        context.schedule(tasks.SyncBisection(bisection.key))


def view_of(context: RepoContext, store: BotStore, key: str) -> BisectionView | None:
    """A bisection with its run's state and its failure's issue, for the texts."""
    if not (own := store.records(BISECTIONS).get(key)):
        return None
    failure = store.records(FAILURES).get(own.failure)
    state = context.shared.store.runs.find(own.run).bisection if own.run else None
    url = context.shared.links.run(own.run) if own.run else ""
    return BisectionView(own, state, url, failure.issue if failure else None, context.shared.links)


def sync_bisection(context: RepoContext, key: str) -> None:
    """Take a bisection one step on: start its run, wait for that, or conclude."""
    with context.reading() as store:
        own = store.records(BISECTIONS).get(key)
    if not own or own.ended:
        return
    if not own.run and not own.error:
        _store(context, _started(context, own))
        context.schedule(tasks.SyncBisection(key))
    elif not own.run or context.has_ended(own.run, tasks.SyncBisection(key)):
        _store(context, _concluded(context, own))
        context.mirror.remove(key)
    elif own.unneeded:
        context.shared.server.cancel(own.run)


def _store(context: RepoContext, own: BotBisection) -> None:
    """Save what the task has learned, keep what others have added meanwhile, and pass the news on."""
    with context.writing() as store:
        stored = store.records(BISECTIONS).get(own.key) or own
        own = replace(own, asks=stored.asks, failure=stored.failure, unneeded=stored.unneeded)
        store.records(BISECTIONS).save(own.key, own, live=not own.ended)
        if own.culprit_pull and own.failure:
            earlier = store.records(BLAMED).get(str(own.culprit_pull)) or BlamedPull()
            store.records(BLAMED).save(
                str(own.culprit_pull), BlamedPull((*earlier.bisections, own.key)), False
            )
        put_comments(context, own.key)
        if failure := store.records(FAILURES).get(own.failure):
            store.records(FAILURES).save(failure.key, failure)  # live again, if it had ended
            context.schedule(tasks.SyncFailure(failure.key))


def put_comments(context: RepoContext, key: str) -> None:
    """Queue the answers to `/bot bisect` and the comment on the culprit's pull request, as they stand."""
    with context.writing() as store:

        def views(keys: tuple[str, ...]) -> list[BisectionView]:
            return [view for each in keys if (view := view_of(context, store, each))]

        if not (own := store.records(BISECTIONS).get(key)):
            return
        for ask in own.asks:
            context.comment(ask.key, ask.pull, answer(views(ask.bisections)))
        if own.culprit_pull and (blamed := store.records(BLAMED).get(str(own.culprit_pull))):
            text = culprit_comment(views(blamed.bisections))
            context.comment(f"culprit-{own.culprit_pull}", own.culprit_pull, text)


def _started(context: RepoContext, own: BotBisection) -> BotBisection:
    """The bisection with its run, or with why it has none. Raises while a fetch may yet succeed."""
    pipeline, checkout = own.pipeline, None
    name = f"{context.key} {own.key}"
    try:
        checkout = context.mirror.checkout(own.key, own.bad, pipeline.branch, None, own.created)
        good, is_blind = good_commit(checkout.repository, own.good_end, own.bad)
        if not (run := context.shared.store.runs.asked_by(name)):  # else a kill came before this was stored
            _check_wanted(own, checkout)
            checkout.fill()
            check_files(checkout, pipeline.path)
            options = checkout.options(
                pipeline.path,
                Trigger(TriggerKind.BISECT, context.repo.name, name, pipeline.branch),
                params=pipeline.params,
                selection=Selection(post_merge=not pipeline.schedule, schedule=pipeline.schedule),
                bisect=BisectRequest(good, own.bad, own.broken, budget_s=context.repo.bisect_budget_s),
            )
            run = context.shared.server.start(options)
    except SgateError as error:
        if isinstance(error, CannotFetch) and steady.now() < own.created + OUTAGE_TIMEOUT_S:
            raise
        return replace(own, error=checkout.relative(error) if checkout else str(error))
    context.log_info("run %d of %s starts, to bisect %s..%s", run.id, run.pipeline, good[:10], own.bad[:10])
    return replace(own, run=run.id, is_blind=is_blind)


def _check_wanted(own: BotBisection, checkout: Checkout) -> None:
    if own.unneeded:
        raise InputError("The failure ended first.")
    if not checkout.repository.is_ancestor(own.bad, f"refs/remotes/origin/{own.pipeline.branch}"):
        raise InputError(f"A force-push has removed {own.bad[:10]} from the branch.")


def _concluded(context: RepoContext, own: BotBisection) -> BotBisection:
    """The ended bisection with its culprit's pull request. A culprit without one gets the comment itself."""
    own = replace(own, ended=True)
    with context.reading() as store:
        view = view_of(context, store, own.key)
    if not view or not view.state or not (result := view.state.result):
        return own
    context.log_info("Run %d has bisected (%s): %s", own.run, result.outcome.value, result.summary)
    if not result.culprit or not may_blame(view.state, own.is_blind):
        return own
    own = replace(own, culprit=result.culprit)
    try:
        if pull := context.forge.pull_of(result.culprit, own.pipeline.branch):
            is_update = is_update_of(pull.head, result.culprit, view.state)
            return own if is_update else replace(own, culprit_pull=pull.number)
        if own.failure:
            marker = "<!-- sgate:culprit -->"
            text = culprit_comment([replace(view, own=own)])
            context.forge.comment_on_commit(result.culprit, f"{text}\n\n{marker}", marker)
    except RefusedError as error:
        log.warning("%s: cannot tell the author of %s: %s", context.repo.name, result.culprit[:10], error)
    return own
