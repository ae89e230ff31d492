"""A git repository on the server that holds the revision of one run request or follow-up."""

from __future__ import annotations

import hashlib
import os
import shutil
import threading
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sgate.bot.requests import size_limits
from sgate.bot.requests.fetch import CannotFetch as CannotFetch
from sgate.engine.plan.plan import Options
from sgate.forge.api import Forge
from sgate.model.errors import InputError, SgateError
from sgate.model.merge import Conflict, Merge
from sgate.model.revision import Revision
from sgate.model.trigger import Trigger
from sgate.protocol import steady
from sgate.protocol.files import text_as_saved
from sgate.protocol.private import make_folder
from sgate.source.git import Repository

_FETCH = (
    *("-c", "credential.helper=", "-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false"),
    *("-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"),
    *("fetch", "--quiet", "--no-recurse-submodules"),
)
_NO_LFS = {"GIT_LFS_SKIP_SMUDGE": "1"}  # .lfsconfig would let a commit choose a host for the server to call
_FILLED = "sgate-filled"  # a file in .git that names the commit whose files are written


def is_filled(repository: Repository) -> bool:
    return (repository.git_dir / _FILLED).exists()


@dataclass(frozen=True)
class Checkout:
    """A git repository on the server that holds one revision, for one run request or follow-up.

    Files are read at `revision.tested`; runs and statuses are for `revision.head`.
    """

    repository: Repository
    revision: Revision
    base_ref: str | None  # the tip of a pull request's base branch, such as origin/main
    merges: tuple[Merge, ...] = ()  # those that lead from the base to the tested commit
    conflicts: tuple[Conflict, ...] = ()  # the members that the tested commit lacks

    @property
    def root(self) -> Path:
        return self.repository.top

    def read(self, ref: str, path: str) -> str | None:
        """The text of a file at a commit, or None. Links are followed only within that commit."""
        if "\n" in path:
            return None
        question = f"{ref}:{os.path.normpath(path)}\n"
        answer = self.repository.git("cat-file", "--batch=%(objecttype)", "--follow-symlinks", stdin=question)
        kind, _, text = answer.partition("\n")
        return text_as_saved(os.fsencode(text.removesuffix("\n"))) if kind == "blob" else None

    def of(self, merge: Merge) -> Checkout:
        """This checkout, in the same folder, at one of its merges and with that one's base."""
        revision = Revision(merge.member.head, merge.commit, merge.base)
        return replace(self, revision=revision, base_ref=merge.base, merges=(merge,), conflicts=())

    def contains(self, commit: str) -> bool:
        """Whether the commit is the head or one of its ancestors."""
        return self.repository.is_ancestor(commit, self.revision.head)

    def fill(self) -> None:
        """Write the tested commit's files to `root`, unless that is done already."""
        done, tested = self.repository.git_dir / _FILLED, self.revision.tested
        if not done.exists() or done.read_text() != tested:
            done.unlink(missing_ok=True)
            self.repository.git("checkout", "--quiet", "--force", "--detach", tested, env=_NO_LFS)
            done.write_text(tested)

    def options(self, path: str, trigger: Trigger, **flags: Any) -> Options:
        """The engine's options for a run of the pipeline at `path` on this revision."""
        head = self.revision.head
        return Options(self.root / path, base=self.base_ref, trigger=trigger, head=head, **flags)

    def own_file(self, path: str) -> Path:
        """The path of a file that the server itself reads. Raises InputError if a link leads outside."""
        real = Path(os.path.realpath(self.root / path))
        if not real.is_relative_to(self.root) or real.is_relative_to(self.repository.git_dir):
            raise InputError(f"{path}: a symbolic link leads out of the repository. Commit the file itself.")
        return self.root / path

    def relative(self, message: object) -> str:
        """The message without the server's path to this checkout."""
        return str(message).replace(f"{self.root}/", "").replace(str(self.root), "The repository")


class Mirror:
    """A bare copy of a repository's base branches, and the checkouts that borrow its objects."""

    def __init__(self, folder: Path, repo: str, forge: Forge) -> None:
        self._checkouts, self._forge = folder.resolve() / "checkouts", forge
        self._bare = Repository(folder.resolve() / "mirror.git", folder.resolve() / "mirror.git")
        self._name = repo.rpartition("/")[2]  # a pipeline without a name takes its folder's
        self._lock = threading.Lock()
        self._fetched: dict[str, float] = {}

    def checkout(
        self, key: str, head: str, branch: str, pull: int | None, asked: float, limit_mb: int | None = None
    ) -> Checkout:
        """Fetch `head` into the checkout of this key. It has no files until `fill` is called.

        `branch` is the base branch of the pull request `pull` or, after a merge, the branch that holds
        `head`. It is fetched as it was at the time `asked` or later.

        Raises TooLarge, and keeps nothing, if the commit adds more than `limit_mb` to that branch.
        """
        repository = Repository(root := self.root_of(key), root / ".git")
        if not (repository.git_dir / _FILLED).exists():
            refs = self._update(branch, asked)
            self.remove(key)
            self._create(repository)
            (repository.git_dir / "objects/info/alternates").write_text(f"{self._bare.git_dir}/objects\n")
            (repository.git_dir / "packed-refs").write_bytes(os.fsencode(refs))
            try:
                if not repository.commit_of(head):
                    self._fetch_commit(repository, head, pull, limit_mb)
                    tip = f"refs/remotes/origin/{branch}"
                    if limit_mb and not size_limits.unpacks_within(repository, head, tip, limit_mb << 20):
                        raise size_limits.TooLarge(head, limit_mb)
            except SgateError:
                self.remove(key)
                raise
        base_ref = f"origin/{branch}" if pull else None
        base = base_ref and repository.ask("merge-base", head, base_ref)
        return Checkout(repository, Revision(head, tested=head, base=base and base.strip()), base_ref)

    def root_of(self, key: str) -> Path:
        return self._checkouts / key / self._name

    def remove(self, key: str) -> None:
        shutil.rmtree(self._checkouts / key, ignore_errors=True)

    def tidy(self, keep: Collection[str]) -> None:
        """Remove what a killed process left behind: git's locks, and the checkouts that are not in `keep`."""
        for folder in self._checkouts.glob("*"):
            if folder.name not in keep:
                self.remove(folder.name)
        for pattern in ("*.lock", "refs/**/*.lock"):
            for lock in self._bare.git_dir.glob(pattern):
                lock.unlink(missing_ok=True)

    def _update(self, branch: str, asked: float) -> str:
        """Fetch the branch unless it is fresh, and return it and the tags in the form of packed-refs."""
        # By its own name, a deleted branch `release` would stand in the way of `release/1`.
        ref = f"refs/bases/{hashlib.sha256(os.fsencode(branch)).hexdigest()}"
        with self._lock:
            if self._fetched.get(branch, 0) < asked:
                began = steady.now()
                if not self._fetched:
                    self._create(self._bare)
                self._fetch(self._bare, "--force", f"refs/heads/{branch}:{ref}")
                self._fetched[branch] = began
            refs = self._bare.git("for-each-ref", "--format=%(objectname) %(refname)", ref, "refs/tags")
        # git would take a tag called origin/main for the base.
        refs = "".join(line for line in refs.splitlines(True) if " refs/tags/origin/" not in line)
        return refs.replace(f" {ref}\n", f" refs/remotes/origin/{branch}\n")

    def _create(self, repository: Repository) -> None:
        make_folder(repository.top)
        repository.git("init", "--quiet", "--template=")

    def _fetch_commit(
        self, repository: Repository, commit: str, pull: int | None, limit_mb: int | None
    ) -> None:
        def fetch(name: str) -> None:
            before = size_limits.bounded(limit_mb << 20) if limit_mb else ()
            try:
                self._fetch(repository, "--no-tags", "--no-auto-gc", name, before=before)
            except CannotFetch as error:
                if limit_mb and size_limits.hit_a_bound(error):
                    raise size_limits.TooLarge(commit, limit_mb) from None
                raise

        try:
            fetch(commit)
        except CannotFetch:  # not every server gives out commits by their SHA
            if not pull:
                raise
            fetch(f"refs/pull/{pull}/head")
        if not repository.commit_of(commit):
            raise CannotFetch(f"The forge does not have commit {commit[:10]}.")

    def _fetch(self, repository: Repository, *arguments: str, before: tuple[str, ...] = ()) -> None:
        url, login = self._forge.git_url(), self._forge.git_environment()
        try:
            repository.git(*before, *_FETCH, *arguments[:-1], "--", url, arguments[-1], env=login)
        except SgateError as error:
            raise CannotFetch(str(error).replace(f" in {repository.top}", "")) from None
