"""Merges two commits without touching a work tree, into a commit that depends on those two alone."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from sgate.model.errors import SgateError
from sgate.source.git import Repository, records
from sgate.source.snapshot.git_dir import scratch_repository

_NAME, _EMAIL = "sgate", "sgate@localhost"
# The defaults of git 2.34 and later, which older ones have to be told.
_MERGE = (
    *("-c", "merge.renameLimit=7000", "merge", "--quiet", "--no-commit", "--no-ff"),
    "--strategy-option=diff-algorithm=histogram",
)
# Forges use no merge drivers, and which .gitattributes git would read depends on its version.
_NO_ATTRIBUTES = "* !merge !filter -text !eol -ident !working-tree-encoding\n"


@dataclass(frozen=True)
class Unmergeable:
    """The files in which two commits conflict. There are none if their histories are unrelated."""

    files: tuple[str, ...]


def merge(repository: Repository, base: str, head: str) -> str | Unmergeable:
    """The commit that merges `head` into `base`, which is added to the repository's objects.

    That is `head` itself if it holds `base`. Neither git's configuration nor the time has any part in it.
    """
    if repository.is_ancestor(base, head):
        return head
    if repository.ask("merge-base", base, head) is None:
        return Unmergeable(())
    tree = _merged_tree(repository, base, head)
    if isinstance(tree, Unmergeable):
        return tree
    # The later parent's time, so that `git log` keeps its order.
    times = repository.git("rev-list", "--no-walk", "--timestamp", base, head).split()[::2]
    who = f"{_NAME} <{_EMAIL}> {min(max(map(int, times)), 2**32 - 1)} +0000"
    lines = [f"tree {tree}", f"parent {base}", f"parent {head}", f"author {who}", f"committer {who}"]
    text = "\n".join([*lines, "", f"Merge {head} into {base}", ""])
    return repository.git("hash-object", "-t", "commit", "-w", "--stdin", stdin=text).strip()


def tree_of(repository: Repository, commit: str) -> str:
    return repository.git("rev-parse", "--verify", f"{commit}^{{tree}}").strip()


def paths_between(repository: Repository, old: str, new: str) -> list[str]:
    """The paths that differ between two commits, with both sides of renames."""
    return records(repository.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new))


def authored(repository: Repository, base: str, *paths: str) -> list[str]:
    """The commits from `base` to HEAD that touch the paths, without the merges that were made for a test."""
    made = ("--extended-regexp", "--invert-grep", "--grep=^Merge [0-9a-f]{40,} into [0-9a-f]{40,}$")
    literal = (f":(literal){path}" for path in paths)
    return repository.git("rev-list", *made, f"{base}..HEAD", "--", *literal).split()


def line_in(repository: Repository, parent: str, commit: str, path: str, line: int) -> int | None:
    """The number in `parent` of a line of a file in `commit`; None if it lacks that line."""
    options = ("--no-ext-diff", "--no-textconv", "--no-color", "--unified=0", "--inter-hunk-context=0")
    if (patch := repository.ask("diff", *options, f"{commit}:{path}", f"{parent}:{path}")) is None:
        return None
    shift = 0
    for start, removed, added in re.findall(r"(?m)^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@", patch):
        count = int(removed or 1)
        first = int(start) + (not count)  # an insertion is told by the line before it
        if line < first:
            break
        if line < first + count:
            return None
        shift += int(added or 1) - count
    return line + shift


def _merged_tree(repository: Repository, base: str, head: str) -> str | Unmergeable:
    """Run `git merge` in an empty folder, where it writes only the files that it changes.

    `git merge-tree` would need none, but came only with git 2.38.
    """
    with scratch_repository(repository.top) as empty:
        home = empty.git_dir
        scratch = Repository(home / "files", home)
        scratch.top.mkdir()
        (home / "info").mkdir()
        (home / "info/attributes").write_text(_NO_ATTRIBUTES)
        (home / "HEAD").write_text(f"{base}\n")
        env = _without_settings(str(home)) | {"GIT_OBJECT_DIRECTORY": str(repository.git_dir / "objects")}
        # Marked as unchanged, the missing files are no local edits for git to stash.
        scratch.git("read-tree", base, env=env)
        listing = scratch.git("ls-files", "-z", env=env)
        scratch.git("update-index", "--assume-unchanged", "-z", "--stdin", stdin=listing, env=env)
        try:
            scratch.git(*_MERGE, head, env=env)
        except SgateError:
            unmerged = records(scratch.git("ls-files", "--unmerged", "-z", env=env))
            if not unmerged and not (home / "MERGE_HEAD").exists():
                raise
            # A file that is in a folder's way gets its side added to its name.
            files = [re.sub(f"~(HEAD|{head})$", "", entry.partition("\t")[2]) for entry in unmerged]
            return Unmergeable(tuple(dict.fromkeys(files or ["."])))
        return scratch.git("write-tree", env=env).strip()


def _without_settings(home: str) -> dict[str, str]:
    """Variables with which git reads none of the operator's settings."""
    return {
        **dict.fromkeys(("HOME", "XDG_CONFIG_HOME"), home),
        **dict.fromkeys(("GIT_CONFIG_NOSYSTEM", "GIT_ATTR_NOSYSTEM"), "1"),
        **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), _NAME),
        **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), _EMAIL),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_COUNT": "0",
        "GIT_CONFIG_PARAMETERS": "",
    }
