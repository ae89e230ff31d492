"""Does each kind of follow-up: the plan's comment, a force-push's note, `/bot review` and explanations."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sgate.bot.context import RepoContext, log
from sgate.bot.default_branch.pulls import link_failures
from sgate.bot.default_branch.record import record_results
from sgate.bot.followups.issues import issues_markdown
from sgate.bot.followups.plan_comment import changed_pipelines, preview
from sgate.bot.requests.checkout import Checkout
from sgate.bot.requests.fetch import OUTAGE_TIMEOUT_S, CannotFetch
from sgate.bot.requests.publish import views_of
from sgate.bot.requests.size_limits import TooLarge
from sgate.bot.text import replies
from sgate.bot.text.markdown import paragraphs
from sgate.bot.text.run import failed_alike
from sgate.forge.errors import UnavailableError
from sgate.model.bot import Followup, FollowupKind
from sgate.model.llm import LlmReview
from sgate.model.merge import Member
from sgate.model.run import State
from sgate.model.site import Site
from sgate.protocol import steady
from sgate.report.llm import explanation_markdown, review_comment
from sgate.source.excerpts import Excerpts
from sgate.tools.llm.explain import explain_job
from sgate.tools.llm.material import Secrets
from sgate.tools.llm.review import review_change

_llm_log = logging.getLogger("sgate.model")
_MOST_EXPLAINED = 3  # kinds of failure in one run


def run_followup(context: RepoContext, followup: Followup) -> None:
    """Do a follow-up, and record it as done. Raises, so that it is retried, while the forge is down."""
    try:
        _BY_KIND[followup.kind](context, followup)
    except (CannotFetch, UnavailableError) as error:
        if steady.now() < followup.created + OUTAGE_TIMEOUT_S and _is_current(context, followup):
            raise
        _give_up(context, followup, error)
    except TooLarge as error:
        _refuse(context, followup, error)
    except Exception as error:
        log.exception("%s: %s", context.repo.name, followup.key)
        _give_up(context, followup, error)
    finally:
        context.mirror.remove(followup.key)
    with context.writing() as store:
        store.followups.done(followup.key)


def _give_up(context: RepoContext, followup: Followup, error: Exception) -> None:
    context.log_info("gave up %s: %s", followup.key, error)
    if followup.kind is FollowupKind.REVIEW:
        text = f"`{followup.head[:10]}` could not be reviewed. Try `/bot review` again."
        context.comment(followup.key, followup.pull, text)


def _refuse(context: RepoContext, followup: Followup, error: TooLarge) -> None:
    context.log_info("#%d: %s", followup.pull, error)
    if followup.kind is FollowupKind.REVIEW:
        context.comment(followup.key, followup.pull, str(error))
    elif followup.kind is FollowupKind.PREVIEW and _is_current(context, followup):
        greeting = paragraphs(replies.greeting(context.repo), str(error))
        context.comment(replies.greeting_key(followup.pull), followup.pull, greeting)


def _is_current(context: RepoContext, followup: Followup) -> bool:
    """Whether the follow-up's pull request is still open, with the same head and base branch."""
    with context.reading() as store:
        pull = store.pulls.get(followup.pull)
    now = pull and (pull.open, pull.head.commit, pull.base_branch)
    return now == (True, followup.head, followup.base_branch)


def _checkout(context: RepoContext, followup: Followup) -> Checkout:
    limit_mb = context.size_limit_mb(followup.outsider)
    return context.mirror.checkout(
        followup.key, followup.head, followup.base_branch, followup.pull, followup.created, limit_mb
    )


def _preview(context: RepoContext, followup: Followup) -> None:
    if not _is_current(context, followup):
        return
    checkout = _checkout(context, followup)
    if changed := changed_pipelines(checkout, context.repo.pipelines):  # few are worth a merge
        key, branch, limit_mb = followup.key, followup.base_branch, context.size_limit_mb(followup.outsider)
        members = [Member(followup.pull, followup.head, followup.outsider)]
        checkout = context.mirror.merged(key, branch, members, followup.created, limit_mb=limit_mb)
    preview(
        context, followup, checkout, changed if checkout.conflicts else changed_pipelines(checkout, changed)
    )


def _force_push(context: RepoContext, followup: Followup) -> None:
    """Mark the earlier requests whose commit the push has removed from the pull request."""
    with context.reading() as store:
        commit = store.requests.get(followup.request_id).head
    if not _checkout(context, followup).contains(commit):
        with context.writing() as store:
            for request in store.requests.on_commit(commit):
                if request.pull == followup.pull and request.id <= followup.request_id:
                    context.update(replace(request, removed=True))


def _review(context: RepoContext, followup: Followup) -> None:
    checkout = _checkout(context, followup)
    checkout.fill_to_read()
    assert checkout.base_ref
    review = review_markdown(context.shared.site, checkout.root, checkout.base_ref)
    context.comment(followup.key, followup.pull, f"Commit {followup.head[:10]}: {review}")


def review_markdown(site: Site, checkout: Path, base: str) -> str:
    """The LLM's review of a checkout's diff against `base`. Blocks meanwhile, and never raises."""
    if not site.model:
        return "There is no model to review with. The operator can add `model` to the site file."
    try:
        review = review_change(site.model, Excerpts(checkout, base), Secrets(site))
    except Exception:  # the command must be answered whatever happens here
        _llm_log.exception("The review of %s failed.", checkout)
        review = LlmReview(site.model.name, error="The diff could not be read; the server's log says why.")
    return review_comment(review)


def _explain(context: RepoContext, followup: Followup) -> None:
    """Add open issues and the LLM's explanation to each failure, then remove the request's checkout."""
    with context.reading() as store:
        request = store.requests.get(followup.request_id)
    shared, root = context.shared, context.mirror.root_of(request.key)
    try:
        for path, view in views_of(context, request).items() if request.pull or request.members else ():
            jobs = [alike[0] for alike in failed_alike(view)]
            issues = {
                job.name: issues_markdown(context.issues.naming(job.verdict)) for job in jobs if job.verdict
            }
            _add(context, request.id, path, issues)
            for job in [job for job in jobs if job.state is State.FAILED][:_MOST_EXPLAINED]:
                if said := explain_job(shared.site, shared.home, view, job, root if root.exists() else None):
                    text = paragraphs(issues[job.name], explanation_markdown(said))
                    _add(context, request.id, path, {job.name: text})
    finally:
        context.mirror.remove(request.key)


def _add(context: RepoContext, request_id: int, path: str, texts: dict[str, str]) -> None:
    """Add Markdown, by job, to the failures in a request's comment, below their links to the base's."""
    with context.writing() as store:
        if texts := {job: text for job, text in texts.items() if text}:
            request = store.requests.get(request_id)
            results = (
                replace(result, additions=result.additions | texts) if result.path == path else result
                for result in request.results
            )
            context.update(replace(request, results=tuple(results)))
        link_failures(context, request_id)


_BY_KIND: dict[FollowupKind, Callable[[RepoContext, Followup], None]] = {
    FollowupKind.PREVIEW: _preview,
    FollowupKind.FORCE_PUSH: _force_push,
    FollowupKind.REVIEW: _review,
    FollowupKind.EXPLAIN: _explain,
    FollowupKind.RECORD: record_results,
}
