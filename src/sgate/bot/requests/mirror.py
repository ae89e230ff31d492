"""A mirror of a repository's base branches on the server, and the making of checkouts that use it.

A pull request's commits go only into the checkouts that test it, so no job's `.git` holds another's.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import threading
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from sgate.bot.linked.fetcher import Fetcher
from sgate.bot.linked.terms import Terms
from sgate.bot.requests import size_limits
from sgate.bot.requests.chain import merge_in_order
from sgate.bot.requests.checkout import Checkout, is_filled
from sgate.bot.requests.fetch import fetch, fetch_commit
from sgate.forge.api import Forge
from sgate.model.errors import SgateError
from sgate.model.merge import Member
from sgate.model.revision import Revision
from sgate.protocol import steady
from sgate.protocol.private import make_folder
from sgate.source.git import Repository
from sgate.source.linked.find import fetch_below
from sgate.source.merge import tree_of


class Mirror:
    """A bare copy of a repository's base branches, and the checkouts that borrow its objects.

    A checkout has a key, and lasts until `remove` or a `tidy` that does not keep it. A branch is fetched as
    it was at the time `asked` or later. Whatever fetches may raise CannotFetch.
    """

    def __init__(self, folder: Path, repo: str, forge: Forge, submodules: Sequence[str] = ()) -> None:
        """`submodules` are the forge's private repositories that the token may read for this one."""
        self._checkouts, self._forge = folder.resolve() / "checkouts", forge
        self._bare = Repository(folder.resolve() / "mirror.git", folder.resolve() / "mirror.git")
        self._name = repo.rpartition("/")[2]  # a pipeline without a name takes its folder's
        self._lock = threading.Lock()
        self._fetched: dict[str, float] = {}
        fetch_below(self._checkouts, Fetcher(folder.resolve() / "linked", forge, repo, submodules).fetch)

    def tip(self, branch: str, asked: float) -> str:
        """The commit at the tip of a branch."""
        # By its own name, a deleted branch `release` would stand in the way of `release/1`.
        ref = f"refs/bases/{hashlib.sha256(os.fsencode(branch)).hexdigest()}"
        with self._lock:
            if self._fetched.get(branch, 0) < asked:
                began = steady.now()
                if not self._fetched:
                    _create(self._bare)
                fetch(self._forge, self._bare, "--force", f"refs/heads/{branch}:{ref}")
                self._fetched[branch] = began
            return self._bare.git("rev-parse", "--verify", ref).strip()

    def tree_of(self, commit: str) -> str | None:
        """The tree of a commit that lies behind an earlier `tip`; None for any other."""
        return tree_of(self._bare, commit) if self._bare.commit_of(commit) else None

    def checkout(
        self, key: str, head: str, branch: str, pull: int | None, asked: float, limit_mb: int | None = None
    ) -> Checkout:
        """Fetch `head` as it is, unmerged, into the checkout of this key. It has no files until `fill`.

        `branch` is the base branch of the pull request `pull` or, without one, the branch that holds `head`.
        Raises TooLarge, and keeps nothing, if the commit adds more than `limit_mb` to that branch.
        """
        with self._repository(key, branch, asked, "", [head]) as (repository, tip):
            self._add(repository, tip, head, f"refs/pull/{pull}/head" if pull else None, limit_mb)
        Terms(tip, (pull,) if pull else (), limit_mb).save(repository)
        base = repository.ask("merge-base", head, tip) if pull else None
        revision = Revision(head, tested=head, base=base and base.strip())
        return Checkout(repository, revision, f"origin/{branch}" if pull else None)

    @contextlib.contextmanager
    def temporary_checkout(self, key: str, commit: str, branch: str, asked: float) -> Iterator[Checkout]:
        """A `checkout` of a branch's commit, which is removed when the block ends."""
        try:
            yield self.checkout(key, commit, branch, None, asked)
        finally:
            self.remove(key)

    def merged(
        self,
        key: str,
        branch: str,
        members: Sequence[Member],
        asked: float,
        base: str = "",
        limit_mb: int | None = None,
    ) -> Checkout:
        """A checkout of the members merged in order onto the branch. It has no files until `fill`.

        `base` is an earlier `tip` of the branch, to be used in place of the present one. The same base and
        members always give the same commits. Those that cannot be merged are in the checkout's `conflicts`.
        Raises TooLarge, and keeps nothing, if an outsider's member adds more than `limit_mb`.
        """
        with self._repository(key, branch, asked, base, [each.head for each in members]) as (repository, tip):
            for each in members:
                limit = limit_mb if each.outsider else None
                self._add(repository, tip, each.head, f"refs/pull/{each.pull}/head", limit)
            merges, conflicts = merge_in_order(repository, tip, members, limit_mb)
        outsiders = sum(each.outsider for each in members)
        allowed_mb = (limit_mb or 0) * outsiders if outsiders else None
        Terms(tip, tuple(each.pull for each in members), allowed_mb).save(repository)
        head, tested = (merges[-1].member.head, merges[-1].commit) if merges else (tip, tip)
        return Checkout(repository, Revision(head, tested, tip), f"origin/{branch}", merges, conflicts)

    def add(self, checkout: Checkout, commit: str, ref: str) -> None:
        """Fetch one more commit into a checkout. `ref` is where the forge has it."""
        self._add(checkout.repository, checkout.revision.tested, commit, ref, None)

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

    @contextlib.contextmanager
    def _repository(
        self, key: str, branch: str, asked: float, base: str, heads: Sequence[str]
    ) -> Iterator[tuple[Repository, str]]:
        """Yield a checkout's repository and its tip of the branch. It is removed if the block fails.

        One that is filled and has these commits is kept, since a run may be reading it.
        """
        repository, ref = (
            Repository(root := self.root_of(key), root / ".git"),
            f"refs/remotes/origin/{branch}",
        )
        tip = repository.commit_of(ref) if is_filled(repository) else None
        if tip and base in ("", tip) and all(map(repository.commit_of, heads)):
            yield repository, tip
            return
        is_mirrored = base and self._bare.git_dir.exists() and self._bare.commit_of(base)
        present = base if is_mirrored else self.tip(branch, asked)
        tip = base or present
        tags = self._bare.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        # git would take a tag called origin/main for the base.
        refs = "".join(line for line in tags.splitlines(True) if " refs/tags/origin/" not in line)
        self.remove(key)
        try:
            _create(repository)
            (repository.git_dir / "objects/info/alternates").write_text(f"{self._bare.git_dir}/objects\n")
            if tip != present:
                self._add(repository, present, tip, None, None)
            (repository.git_dir / "packed-refs").write_bytes(os.fsencode(f"{tip} {ref}\n{refs}"))
            yield repository, tip
        except SgateError:
            self.remove(key)
            raise

    def _add(
        self, repository: Repository, tip: str, commit: str, ref: str | None, limit_mb: int | None
    ) -> None:
        """Fetch a commit unless it is there."""
        if not repository.commit_of(commit):
            fetch_commit(self._forge, repository, commit, ref, limit_mb)
            if limit_mb and not size_limits.unpacks_within(repository, commit, tip, limit_mb << 20):
                raise size_limits.TooLarge(commit, limit_mb)


def _create(repository: Repository) -> None:
    make_folder(repository.top)
    repository.git("init", "--quiet", "--template=")
