"""Acts on one failure of the default branch: its bisection, its issue and its notices."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sgate.bot import tasks
from sgate.bot.context import RepoContext, log
from sgate.bot.default_branch import bisections
from sgate.bot.default_branch.ends import is_mended, to_bisect
from sgate.bot.default_branch.pulls import link_open_pulls
from sgate.bot.default_branch.stored import BISECTIONS, FAILURES
from sgate.bot.notices.send import notify
from sgate.bot.text import failure as text
from sgate.forge.errors import MissingError, RefusedError
from sgate.model.default_branch import PIPELINE, BotBisection, BranchFailure, Standing
from sgate.protocol import steady
from sgate.store.bot import BotStore
from sgate.triage.fingerprints import fingerprint

_AFTER_REFUSAL_S = 900


def sync_failure(context: RepoContext, key: str) -> None:
    """Bring a failure's bisection, issue and notices in line with its record."""
    with context.writing() as store:
        if not (failure := store.records(FAILURES).get(key)):
            return
        if not failure.is_open:
            _drop_bisection(context, store, failure)
        elif not failure.bisection and failure.tests[0].job != PIPELINE:
            failure = _bisect(context, failure, failure.first.commit)
    try:
        is_shown = _show(context, failure)
    finally:  # after the issue, for its link; but also while the forge is down
        with _current(context, failure) as now:
            notice = text.notice(replace(failure, issue_url=now.issue_url), context.shared.links)
            notify(context, failure.phase, notice)
    if failure.is_open:
        _check_bisection(context, failure)
    with context.writing() as store, _current(context, failure) as now:
        store.records(FAILURES).save(key, now, live=now.is_open or now.phase != failure.phase or not is_shown)


@contextlib.contextmanager
def _current(context: RepoContext, failure: BranchFailure) -> Iterator[BranchFailure]:
    """The failure as it is stored now, in a transaction. A run may have ended while the forge was asked."""
    with context.writing() as store:
        yield store.records(FAILURES).get(failure.key) or failure


def _change(context: RepoContext, failure: BranchFailure, **fields: Any) -> BranchFailure:
    with context.writing() as store, _current(context, failure) as now:
        store.records(FAILURES).save(now.key, replace(now, **fields))
    return replace(failure, **fields)


def _bisect(context: RepoContext, failure: BranchFailure, bad: str) -> BranchFailure:
    """Give the failure a new bisection, in place of any that it has."""
    good_end, broken = to_bisect(failure)
    with context.writing() as store, _current(context, failure) as now:
        if now.phase != failure.phase:
            return failure
        _drop_bisection(context, store, now)
        key = f"bisect-{store.marks.count('changes')}"
        bisections.save(
            context, BotBisection(key, failure.pipeline, good_end, bad, broken, steady.now(), now.key)
        )
        return _change(context, failure, bisection=key, checked=bad)


def _drop_bisection(context: RepoContext, store: BotStore, failure: BranchFailure) -> None:
    """Have the failure's bisection cancelled, unless it was asked for or a waive only hides the cause."""
    own = store.records(BISECTIONS).get(failure.bisection)
    is_hidden = any(each.standing in (Standing.WAIVED, Standing.ALLOWED) for each in failure.tests)
    if own and not (own.ended or own.asks or is_hidden):
        bisections.save(context, replace(own, unneeded=True))


def _check_bisection(context: RepoContext, failure: BranchFailure) -> None:
    """Bisect again if the failure has outlasted what was blamed: a force-push or a fix has removed that."""
    seen = [each.seen for each in failure.tests if each.standing is Standing.FAILING]
    commit = max(seen, key=lambda point: point.order).commit if seen else failure.checked
    with context.reading() as store:
        view = bisections.view_of(context, store, failure.bisection)
    if not view or commit == failure.checked:
        return
    with context.mirror.temporary_checkout(failure.key, commit, failure.pipeline.branch, 1) as checkout:
        holds = checkout.contains(view.own.culprit or view.own.bad)
    if holds and not (view.state and is_mended(failure, view.state)):
        _change(context, failure, checked=commit)
    else:
        _bisect(context, failure, commit)
        context.schedule(tasks.SyncFailure(failure.key))


def _show(context: RepoContext, failure: BranchFailure) -> bool:
    """Make the issue show the failure. Returns whether it does, as far as it can."""
    try:
        if failure.issue or not failure.shown:
            _write_issue(context, failure)
    except RefusedError as error:
        if isinstance(error, MissingError) and failure.issue:
            # It was deleted. Only a failure that has come back since gets another, as `shown` is empty then.
            return _show(context, _change(context, failure, issue=None, issue_url=""))
        log.warning("%s: the forge refused the issue of a failure: %s", context.repo.name, error)
        if failure.is_open or failure.issue:
            context.schedule(tasks.SyncFailure(failure.key), _AFTER_REFUSAL_S)
            return False
    return True


def _write_issue(context: RepoContext, failure: BranchFailure) -> None:
    """Open, edit, close or reopen the issue. It is opened or closed only when the failure begins or ends.

    So one that a person has closed stays closed while the failure lasts.
    """
    marker = f"<!-- sgate:{failure.key} -->"
    with context.reading() as store:
        view = bisections.view_of(context, store, failure.bisection)
    body = f"{text.issue_body(failure, view, context.shared.links)}\n\n{marker}"
    shown = fingerprint(body)
    if not failure.issue:
        issue = context.forge.add_issue(text.issue_title(failure), body, marker)
        if not issue:  # the repository has them turned off
            _change(context, failure, shown=shown)
            return
        context.log_info("#%d: %s", issue.number, issue.title)
        with context.writing():
            # After a kill the issue may be there already, with an older text.
            phase, shown = failure.phase if failure.is_open else "", fingerprint(issue.body)
            _change(context, failure, issue=issue.number, issue_url=issue.url, shown=shown, shown_phase=phase)
            bisections.put_comments(context, failure.bisection)
            link_open_pulls(context, failure.pipeline)
        if not failure.is_open or issue.body != body:
            _write_issue(context, replace(failure, issue=issue.number, shown=shown, shown_phase=phase))
    elif failure.phase != failure.shown_phase:
        context.forge.edit_issue(failure.issue, body=body, is_open=failure.is_open)
        with context.writing():
            context.comment(failure.phase, failure.issue, text.news(failure, context.shared.links))
            _change(context, failure, shown=shown, shown_phase=failure.phase)
            link_open_pulls(context, failure.pipeline)
    elif shown != failure.shown:
        context.forge.edit_issue(failure.issue, body=body)
        _change(context, failure, shown=shown)
