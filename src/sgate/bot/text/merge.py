"""What was merged with what, and why something could not be, as Markdown and as plain text."""

from __future__ import annotations

from collections.abc import Iterable

from sgate.bot.text.markdown import code, some
from sgate.model.merge import Conflict, Member
from sgate.model.revision import Revision
from sgate.report.formatting import listed, plain

_MOST_FILES_IN_A_STATUS = 3


def numbers(members: Iterable[Member]) -> str:
    return ", ".join(f"#{member.pull}" for member in members)


def tested_markdown(revision: Revision, branch: str) -> str:
    """A sentence on the base that a pull request's run was tested with."""
    if not revision.base:
        return ""
    base = f"{code(branch)} at {revision.base}"
    if revision.tested == revision.head:
        return f"It holds its base, {base}, so it is tested as it is."
    return f"It is tested as merged into {base}, which gives commit {code(revision.tested[:10])}."


def conflict_markdown(conflict: Conflict, branch: str, base: str) -> str:
    """Why a member cannot be merged onto the commit `base` of the branch, and what to do."""
    head, into = f"Commit {conflict.member.head}", f"{code(branch)} at {base}"
    if not conflict.files:
        return f"{head} has no history in common with {into}. Start the change again from that branch."
    if conflict.against:
        ahead = numbers(conflict.against)
        return (
            f"{head} conflicts with {ahead} in {some(conflict.files)}. Resolve that once it has been merged."
        )
    return (
        f"{head} conflicts with {into} in {some(conflict.files)}. "
        f"Merge {code(branch)} into it or rebase it, and push."
    )


def conflict_summary(conflict: Conflict, branch: str) -> str:
    """A conflict in one line, for a status."""
    if not conflict.files:
        return plain(f"Cannot merge: no history in common with {branch}.")
    other = numbers(conflict.against) or branch
    return plain(f"Merge conflict with {other} in {listed(conflict.files, _MOST_FILES_IN_A_STATUS)}.")
