"""Reads commits and branches from a snapshot's own `.git`, whatever has become of the checkout since."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from sgate.protocol.blobs import FOLDER, LARGE_BYTES, Blobs
from sgate.source.git import Repository

USUAL_DEFAULTS = ("main", "master", "trunk")


@dataclass(frozen=True)
class DefaultBranch:
    """A repository's default branch, and the commits at its tips."""

    name: str
    local: str | None  # its tip in this clone
    published: tuple[str, ...]  # its tips on the remotes


@contextlib.contextmanager
def history_of(blobs: Blobs, tree: str) -> Iterator[Repository]:
    """Yield a snapshot's git history as a temporary repository, which has no files and is only to be read."""
    with tempfile.TemporaryDirectory(prefix="sgate-git-") as name:
        top = Path(name)
        for entry in blobs.read_tree(tree):
            if not entry.path.startswith(".git/"):
                continue
            path = top / entry.path
            (path if entry.kind == FOLDER else path.parent).mkdir(parents=True, exist_ok=True)
            if entry.kind == FOLDER:
                continue
            # git takes a link among the refs for a symbolic ref.
            if entry.path.startswith(".git/objects/") and blobs.size(entry.content) >= LARGE_BYTES:
                path.symlink_to(blobs.path(entry.content).absolute())
            else:
                blobs.copy_to(entry.content, str(path))
        yield Repository(top, top / ".git")


def default_branch(repository: Repository) -> DefaultBranch | None:
    """The default branch: origin's, else one with a usual name, else the only one if no remote exists."""
    local: dict[str, str] = {}
    published: dict[str, list[str]] = {}
    names = []
    fields = "--format=%(objectname) %(refname) %(symref)"
    listing = repository.git("for-each-ref", fields, "refs/heads", "refs/remotes")
    for commit, ref, target in (line.split(" ") for line in listing.split("\n")[:-1]):
        remote, _, name = ref.removeprefix("refs/remotes/").partition("/")
        if ref.startswith("refs/heads/"):
            local[ref.removeprefix("refs/heads/")] = commit
        elif ref == "refs/remotes/origin/HEAD":
            names.append(target.removeprefix("refs/remotes/origin/"))
        elif remote in ("origin", "upstream"):
            published.setdefault(name, []).append(commit)
    names += [*USUAL_DEFAULTS, (repository.ask("config", "init.defaultBranch") or "").strip()]
    if len(local) == 1 and " refs/remotes/" not in listing:
        names += local
    for name in names:
        if name in local or name in published:
            return DefaultBranch(name, local.get(name), tuple(published.get(name, ())))
    return None


def fork_point(repository: Repository, commit: str, tips: Iterable[str]) -> str | None:
    """The newest commit that `commit` shares with any of the tips."""
    tips = list(tips)
    found = repository.ask("merge-base", commit, *tips) if tips else None
    return found and found.strip()
