"""Carries out follow-ups: `/bot review`, what is added to a failed run's comment, and the others."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sgate.bot.context import RepoContext, log
from sgate.bot.followups.issues import issues_markdown
from sgate.bot.followups.plan_comment import preview
from sgate.bot.requests.checkout import CannotFetch, Checkout
from sgate.bot.requests.publish import views_of
from sgate.bot.requests.size_limits import TooLarge
from sgate.bot.text import replies
from sgate.bot.text.markdown import paragraphs
from sgate.bot.text.run import failed_alike
from sgate.forge.api import UnavailableError
from sgate.model.bot import Followup, FollowupKind
from sgate.model.llm import LlmReview
from sgate.model.run import State
from sgate.model.site import Site
from sgate.report.llm import explanation_markdown, review_comment
from sgate.source.excerpts import Excerpts
from sgate.tools.llm.explain import explain_job
from sgate.tools.llm.material import Secrets
from sgate.tools.llm.review import review_change

_log = logging.getLogger("sgate.model")
_MOST_EXPLAINED = 3  # kinds of failure in one run
_PATIENCE_S = 3600


def review_markdown(site: Site, checkout: Path, base: str) -> str:
    """Blocks while the model works, and never raises."""
    if not site.model:
        return "There is no model to review with. The operator can add `model` to the site file."
    try:
        review = review_change(site.model, Excerpts(checkout, base), Secrets(site))
    except Exception:  # the command must be answered whatever happens here
        _log.exception("The review of %s failed.", checkout)
        review = LlmReview(site.model.name, trouble="The diff could not be read; the server's log says why.")
    return review_comment(review)


def do_chore(watch: RepoContext, chore: Followup) -> None:
    try:
        _TASKS[chore.task](watch, chore)
    except (CannotFetch, UnavailableError) as error:
        if time.time() < chore.created + _PATIENCE_S and _is_current(watch, chore):
            raise
        _give_up(watch, chore, error)
    except TooLarge as error:
        _refuse(watch, chore, error)
    except Exception as error:
        log.exception("%s: %s", watch.repo.name, chore.key)
        _give_up(watch, chore, error)
    finally:
        watch.mirror.remove(chore.key)
    with watch.writing() as memory:
        memory.chores.done(chore.key)


def _give_up(watch: RepoContext, chore: Followup, error: Exception) -> None:
    watch.say("gave up %s: %s", chore.key, error)
    if chore.task is FollowupKind.REVIEW:
        watch.comment(
            chore.key, chore.pull, f"`{chore.commit[:10]}` could not be reviewed. Try `/bot review` again."
        )


def _refuse(watch: RepoContext, chore: Followup, error: TooLarge) -> None:
    watch.say("#%d: %s", chore.pull, error)
    if chore.task is FollowupKind.REVIEW:
        watch.comment(chore.key, chore.pull, str(error))
    elif chore.task is FollowupKind.PREVIEW and _is_current(watch, chore):
        greeting = paragraphs(replies.greeting(watch.repo), str(error))
        watch.comment(replies.greeting_key(chore.pull), chore.pull, greeting)


def _is_current(watch: RepoContext, chore: Followup) -> bool:
    with watch.reading() as memory:
        pull = memory.pulls.get(chore.pull)
    return (
        pull is not None
        and pull.open
        and (pull.head.commit, pull.base_branch) == (chore.commit, chore.base_branch)
    )


def _checkout(watch: RepoContext, chore: Followup) -> Checkout:
    limit_mb = watch.size_limit_mb(chore.outsider)
    return watch.mirror.checkout(
        chore.key, chore.commit, chore.base_branch, chore.pull, chore.created, limit_mb
    )


def _preview(watch: RepoContext, chore: Followup) -> None:
    if _is_current(watch, chore):
        preview(watch, chore, _checkout(watch, chore))


def _force_push(watch: RepoContext, chore: Followup) -> None:
    with watch.reading() as memory:
        commit = memory.orders.get(chore.order).commit
    if not _checkout(watch, chore).contains(commit):
        with watch.writing() as memory:
            for order in memory.orders.on_commit(commit):
                if order.pull == chore.pull and order.id <= chore.order:
                    watch.update(replace(order, removed=True))


def _review(watch: RepoContext, chore: Followup) -> None:
    checkout = _checkout(watch, chore)
    checkout.fill()
    assert checkout.base_ref
    review = review_markdown(watch.shared.site, checkout.root, checkout.base_ref)
    watch.comment(chore.key, chore.pull, f"Commit {chore.commit[:10]}: {review}")


def _aftermath(watch: RepoContext, chore: Followup) -> None:
    """Add the open issues and the model's explanation to each failure; then the checkout can go."""
    with watch.reading() as memory:
        order = memory.orders.get(chore.order)
    shared, root = watch.shared, watch.mirror.root_of(order.key)
    try:
        for path, view in views_of(watch, order).items() if order.pull else ():
            jobs = [each[0] for each in failed_alike(view)]
            issues = {
                job.name: issues_markdown(watch.issues.naming(job.verdict)) for job in jobs if job.verdict
            }
            _add(watch, order.id, path, issues)
            for job in [job for job in jobs if job.state is State.FAILED][:_MOST_EXPLAINED]:
                if said := explain_job(shared.site, shared.home, view, job, root if root.exists() else None):
                    _add(
                        watch,
                        order.id,
                        path,
                        {job.name: paragraphs(issues[job.name], explanation_markdown(said))},
                    )
    finally:
        watch.mirror.remove(order.key)


def _add(watch: RepoContext, order_id: int, path: str, texts: dict[str, str]) -> None:
    if texts := {job: text for job, text in texts.items() if text}:
        with watch.writing() as memory:
            order = memory.orders.get(order_id)
            parts = (replace(p, additions=p.additions | texts) if p.path == path else p for p in order.parts)
            watch.update(replace(order, parts=tuple(parts)))


_TASKS: dict[FollowupKind, Callable[[RepoContext, Followup], None]] = {
    FollowupKind.PREVIEW: _preview,
    FollowupKind.FORCE_PUSH: _force_push,
    FollowupKind.REVIEW: _review,
    FollowupKind.AFTERMATH: _aftermath,
}
