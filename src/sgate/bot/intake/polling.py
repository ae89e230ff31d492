"""Asks the forge what has changed. With webhooks too, since a delivery can be missed."""

from __future__ import annotations

import os
import time
from pathlib import Path

from sgate.bot import tasks
from sgate.bot.context import RepoContext
from sgate.bot.intake.inbox import FIRST_SEEN, receive_listed
from sgate.bot.intake.sync_pull import differs
from sgate.bot.requests import lifecycle
from sgate.model.bot import BotCommand, RunRequest, SeenHead, SeenPull, Verb
from sgate.model.forge import Pull
from sgate.model.job import Selection
from sgate.model.trigger import TriggerKind

_CURSOR = "comments since"
_OVERLAP_S = 30  # a forge may list a comment a moment after a newer one
_CLOCK_SLACK_S = 2  # what the forge's whole seconds and a slow answer explain
_RECENT_S = 3600
_LONGEST_LOADING_S = 30
_LOADED = time.time()
_THRIFT = 5  # times slower, when the rate limit is nearly used up


def poll(watch: RepoContext) -> None:
    forge = watch.forge
    pulls = forge.pulls()
    with watch.reading() as memory:
        is_first = memory.marks.get(FIRST_SEEN) is None
    if is_first:
        _begin(watch, pulls)
    _comments(watch)
    with watch.reading() as memory:
        known = {each.number: each for each in memory.pulls.open()}
    changed = [pull.number for pull in pulls if differs(known.pop(pull.number, None), pull)]
    for number in (*changed, *known):
        watch.schedule(tasks.SyncPull(number))
    if watch.repo.post_merge and watch.repo.pipelines:
        watch.schedule(tasks.SyncDefaultBranch())
    watch.schedule(tasks.PollLabelsAndExternalCi(pulls))
    slowdown = _THRIFT if forge.is_short_of_requests() else 1
    watch.schedule(tasks.PollForge(), watch.repo.poll_s * slowdown)


def look_at_branch(watch: RepoContext) -> None:
    """The head that is there at the first look is not run."""
    branch = watch.forge.default_branch()
    head = watch.forge.branch_head(branch)
    with watch.reading() as memory:
        before = memory.marks.get("default head")
    if before != head:
        with watch.writing() as memory:
            memory.marks.set("default head", head)
            if before:
                watch.say("%s moved to %s", branch, head[:10])
                command = BotCommand(Verb.RUN, selection=Selection(post_merge=True))
                order = RunRequest(
                    f"merge-{memory.marks.count('changes')}",
                    command,
                    head,
                    branch,
                    time.time(),
                    trigger=TriggerKind.MERGE,
                )
                lifecycle.give(watch, order)


def _begin(watch: RepoContext, pulls: list[Pull]) -> None:
    """What was said before the first start is history, and so are pull requests that have lain still."""
    skew_s = watch.forge.now() - time.time()
    first_seen = int(_process_start() + (skew_s if abs(skew_s) > _CLOCK_SLACK_S else 0))
    with watch.writing() as memory:
        memory.marks.set(FIRST_SEEN, first_seen)
        memory.marks.set(_CURSOR, first_seen)
        for pull in pulls:
            if pull.updated < first_seen - _RECENT_S and not memory.pulls.get(pull.number):
                memory.pulls.save(SeenPull(pull.number, SeenHead(pull.head, pull.updated), pull.base_branch))


def _comments(watch: RepoContext) -> None:
    """The cursor moves only with the comments, so that a quiet repository's request stays the same."""
    with watch.reading() as memory:
        cursor = float(memory.marks.get(_CURSOR) or 0)
    comments = watch.forge.comments_since(cursor - _OVERLAP_S)
    receive_listed(watch, comments)
    if (newest := min(watch.forge.now(), max((each.updated for each in comments), default=0))) > cursor:
        with watch.writing() as memory:
            memory.marks.set(_CURSOR, newest)


def _process_start() -> float:
    """Whoever comments right after starting the server need not know how long Python takes to load."""
    try:
        ticks = int(Path("/proc/self/stat").read_text().rpartition(") ")[2].split()[19])
        age_s = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    except (OSError, AttributeError):  # not Linux
        return _LOADED
    return min(_LOADED, max(_LOADED - _LONGEST_LOADING_S, time.time() - age_s))
