"""Polls the forge for changes. This runs beside webhooks too, since a delivery can be missed."""

from __future__ import annotations

import os
import time
from pathlib import Path

from sgate.bot import tasks
from sgate.bot.context import RepoContext
from sgate.bot.intake.inbox import FIRST_SEEN, receive_listed
from sgate.bot.intake.sync_pull import differs
from sgate.bot.queue import commands as queue
from sgate.model.bot import SeenHead, SeenPull
from sgate.model.forge import Pull

_CURSOR = "comments since"
_OVERLAP_S = 30  # a forge may list a comment a moment after a newer one
_CLOCK_SLACK_S = 2  # whole seconds and a slow answer explain this much skew
_RECENT_S = 3600
_LONGEST_LOADING_S = 30
_LOADED = time.time()
_SLOWDOWN = 5  # of polling, when the rate limit is nearly used up


def poll(context: RepoContext) -> None:
    """Take in new comments, schedule a task for whatever else has changed, and schedule the next poll."""
    forge = context.forge
    pulls = forge.pulls()
    with context.reading() as store:
        is_first = store.marks.number(FIRST_SEEN) is None
    if is_first:
        _record_first_start(context, pulls)
    _poll_comments(context)
    with context.reading() as store:
        known = {seen.number: seen for seen in store.pulls.open()}
    changed = [pull.number for pull in pulls if differs(known.pop(pull.number, None), pull)]
    for number in (*changed, *known):
        context.schedule(tasks.SyncPull(number))
    if context.repo.pipelines:
        context.schedule(tasks.SyncDefaultBranch())
        context.schedule(tasks.SyncMergeGroups())
    queue.wake(context)
    context.schedule(tasks.PollLabelsAndExternalCi(pulls))
    slowdown = _SLOWDOWN if forge.is_short_of_requests() else 1
    context.schedule(tasks.PollForge(), context.repo.poll_s * slowdown)


def _record_first_start(context: RepoContext, pulls: list[Pull]) -> None:
    """Record the bot's first start: earlier comments, and pull requests that lie idle, start nothing."""
    skew_s = context.forge.now() - time.time()
    first_seen = int(process_start() + (skew_s if abs(skew_s) > _CLOCK_SLACK_S else 0))
    with context.writing() as store:
        store.marks.set(FIRST_SEEN, first_seen)
        store.marks.set(_CURSOR, first_seen)
        for pull in pulls:
            if pull.updated < first_seen - _RECENT_S and not store.pulls.get(pull.number):
                head = SeenHead(pull.head, pull.updated)
                store.pulls.save(SeenPull(pull.number, head, pull.base_branch, draft=pull.draft))


def _poll_comments(context: RepoContext) -> None:
    """Take in the comments since the cursor.

    The cursor moves only with the comments, so that the HTTP request for a quiet repository stays the same.
    """
    with context.reading() as store:
        cursor = store.marks.number(_CURSOR) or 0
    comments = context.forge.comments_since(cursor - _OVERLAP_S)
    receive_listed(context, comments)
    newest = min(context.forge.now(), max((comment.updated for comment in comments), default=0))
    if newest > cursor:
        with context.writing() as store:
            store.marks.set(_CURSOR, newest)


def process_start() -> float:
    """When this process was started, which is when the operator expects the bot to begin listening.

    A time taken in Python would be late by the loading, which takes seconds on a busy host or a network file
    system. A command that was written meanwhile would count as history, and get no answer.
    """
    try:
        ticks = int(Path("/proc/self/stat").read_text().rpartition(") ")[2].split()[19])
        age_s = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    except (OSError, AttributeError):  # not Linux
        return _LOADED
    return min(_LOADED, max(_LOADED - _LONGEST_LOADING_S, time.time() - age_s))
