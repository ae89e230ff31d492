"""Gets one commit of a submodule into a repository of the checkout's own.

Branches and tags go into the cache, from which that repository borrows. A commit on none of them goes only
into the checkout, so that no job's `.git` holds what another pull request has asked for.
"""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from sgate.bot.linked.access import Refused, RepoAccess
from sgate.bot.linked.cache import LinkedCache
from sgate.bot.linked.locations import Location
from sgate.bot.linked.remote import GitFailed, GitRemote
from sgate.bot.requests import size_limits
from sgate.protocol.files import read_if_there, remove_tree, write_atomically
from sgate.protocol.private import make_folder
from sgate.source.git import Repository
from sgate.source.linked.gitmodules import Submodule

_READY = "sgate-ready"  # a file in a finished clone, which says whether it took the token
_BRANCHES_AND_TAGS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


@dataclass(frozen=True)
class Clone:
    """A repository that holds a commit, and where that came from."""

    repository: Repository
    commit: str
    location: Location
    private: bool


@dataclass(frozen=True)
class Cloning:
    """The fetching of one submodule's commit into `folder`."""

    access: RepoAccess
    cache: LinkedCache
    folder: Path
    submodule: Submodule
    location: Location
    outsider: bool
    shared: bool = True  # whether what the repository publishes may go into the cache, whatever its size
    most_bytes: int | None = None  # for each download that stays in `folder`

    def clone(self) -> Clone:
        """Fetch, unless that is done. Raises Refused, or GitFailed in an outage or past `most_bytes`."""
        repository, ready = Repository(self.folder, self.folder / ".git"), self.folder / _READY
        if not ready.exists():
            remove_tree(self.folder)
            _create(repository)
            write_atomically(ready, "private" if self._fill(repository) else "public")
        return Clone(repository, self.submodule.commit, self.location, ready.read_text() == "private")

    def _fill(self, clone: Repository) -> bool:
        """Returns whether that took the token."""
        try:
            remote = self.access.open(self.location, self.outsider, clone)
        except GitFailed:
            if self.location.repo or not self._borrow_as_kept(clone):
                raise
            return False
        if not (self.submodule.shallow and self._fetch_shallow(remote, clone)):
            self._fetch_with_history(remote, clone)
        if clone.commit_of(self.submodule.commit) != self.submodule.commit:
            raise self._lacking()
        return bool(remote.authorization)

    def _fetch_shallow(self, remote: GitRemote, clone: Repository) -> bool:
        """Fetch the commit alone. False if the server does not give it out that way."""
        commit = self.submodule.commit
        with self._store(bool(remote.authorization), commit) as folder:
            _create(store := Repository(folder, folder))
            try:
                self._fetch(remote, store, not self.shared, "--depth=1", f"+{commit}:refs/heads/wanted")
            except GitFailed as error:
                if error.lacks_commit or "shallow" in str(error):
                    return False
                raise
            _borrow(clone, store)
        return True

    def _fetch_with_history(self, remote: GitRemote, clone: Repository) -> None:
        commit = self.submodule.commit
        with self._store(bool(remote.authorization), "") as folder:
            _create(store := Repository(folder, folder))
            self._fetch(remote, store, not self.shared, "--prune", *_BRANCHES_AND_TAGS)
            published = _is_published(store, commit)
            # If the store still has a commit that was pushed away, git would not ask the server for it.
            if published or not store.commit_of(commit):
                _borrow(clone, store)
        if not published:
            try:
                self._fetch(remote, clone, True, "--no-auto-gc", commit)
            except GitFailed as error:
                raise self._lacking() if error.lacks_commit else error from None
        _keep_earlier_tags(clone, commit)

    def _borrow_as_kept(self, clone: Repository) -> bool:
        """Take the commit from the cache, while another host than the forge is down. False if it lacks it."""
        commit = self.submodule.commit
        for only in (commit, "") if self.submodule.shallow else ("",):
            with self._store(False, only) as folder:
                if _is_published(store := Repository(folder, folder), commit):
                    _borrow(clone, store)
                    _keep_earlier_tags(clone, commit)
                    return True
        return False

    def _store(self, private: bool, only: str) -> contextlib.AbstractContextManager[Path]:
        """The folder for what the repository publishes, or for `only` that commit."""
        if self.shared:
            # A name can pass from a private repository to a public one, which must not get its objects.
            return self.cache.folder("git", self.location.key, private, only)
        make_folder(folder := self.folder / ".git" / f"store{only}")
        return contextlib.nullcontext(folder)

    def _fetch(self, remote: GitRemote, into: Repository, counts: bool, option: str, *wanted: str) -> None:
        bound = size_limits.bounded(self.most_bytes) if counts and self.most_bytes is not None else ()
        options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--update-head-ok", option)
        remote.git(into, *bound, "fetch", *options, "--", self.location.url, *wanted)

    def _lacking(self) -> Refused:
        return Refused(
            f"is at commit {self.submodule.commit}, which {self.location} does not have. "
            "Push that commit there, or move the submodule to one that it has."
        )


def _create(repository: Repository) -> None:
    make_folder(repository.top)
    repository.git("init", "--quiet", "--template=")


def _is_published(store: Repository, commit: str) -> bool:
    """Whether a branch or tag leads to the commit."""
    return bool(store.commit_of(commit)) and store.ask("rev-list", "-1", commit, "--not", "--all") == ""


def _borrow(clone: Repository, store: Repository) -> None:
    (clone.git_dir / "objects/info/alternates").write_bytes(os.fsencode(f"{store.git_dir}/objects\n"))
    (clone.git_dir / "packed-refs").write_bytes(_tags(store))
    if boundary := read_if_there(store.git_dir / "shallow"):
        (clone.git_dir / "shallow").write_bytes(boundary)


def _keep_earlier_tags(clone: Repository, commit: str) -> None:
    """Drop the tags that `git describe` cannot use, or each new release there would end all reuse here."""
    if clone.commit_of(commit):
        (clone.git_dir / "packed-refs").write_bytes(_tags(clone, f"--merged={commit}"))


def _tags(repository: Repository, *options: str) -> bytes:
    return os.fsencode(
        repository.git("for-each-ref", "--format=%(objectname) %(refname)", *options, "refs/tags")
    )
