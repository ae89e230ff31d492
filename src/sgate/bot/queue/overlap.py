"""Tells from the commits alone that a member should not share a batch with those ahead."""

from __future__ import annotations

from sgate.bot.text.markdown import some
from sgate.source.git import Repository, records


def overlap(repository: Repository, tip: str, ahead: str, head: str) -> str | None:
    """Why `head` must come after the merge of those that lead from `tip` to `ahead`, as a phrase.

    One that builds on another may mend it, and so hide that the other fails. And Gitea follows no renames, so
    it would find a conflict only halfway through the batch's merges.
    """
    shared = repository.git("merge-base", "--all", head, ahead).split()
    if not all(repository.is_ancestor(commit, tip) for commit in shared):
        return "it shares commits with a pull request ahead"
    own, theirs = _changes(repository, tip, head), _changes(repository, tip, ahead)
    # Git has merged them, so a file that is gone on one side only was renamed there.
    if moved := [path for path in own if path in theirs and (own[path] == "D") != (theirs[path] == "D")]:
        return f"it and a pull request ahead both change {some(moved)}, which one of them renames"
    return None


def _changes(repository: Repository, tip: str, commit: str) -> dict[str, str]:
    """Git's letter for each path that the commit has changed since it left the base branch."""
    fields = records(repository.git("diff", "-z", "--name-status", "--no-renames", f"{tip}...{commit}", "--"))
    return dict(zip(fields[1::2], fields[::2], strict=True))
