"""Fetches all that a commit links to: its Git LFS files and its submodules, and theirs in turn."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from weakref import WeakValueDictionary

from sgate.bot.linked import lfs
from sgate.bot.linked.access import Refused, RepoAccess
from sgate.bot.linked.allowance import Allowance, OverAllowance
from sgate.bot.linked.cache import LinkedCache, folder_name
from sgate.bot.linked.clones import Clone, Cloning
from sgate.bot.linked.locations import BadUrl, Location, locate
from sgate.bot.linked.remote import GitFailed, GitRemote, last_words
from sgate.bot.linked.terms import Terms
from sgate.bot.requests import size_limits
from sgate.bot.requests.fetch import CannotFetch
from sgate.forge.api import Forge
from sgate.source.git import Repository
from sgate.source.linked.content import HostDown, Linked, LinkedError
from sgate.source.linked.gitmodules import Submodule, submodules_of
from sgate.source.linked.pointers import Pointer, pointers_of

MOST_SUBMODULES, MOST_DEPTH = 500, 10


class Fetcher:
    """Fetches linked content for the checkouts of one repository of the site. Any thread may use it."""

    def __init__(self, cache: Path, forge: Forge, repo: str, listed: Iterable[str]) -> None:
        """`listed` are the forge's private repositories that the token may read for this one."""
        self._access, self._cache = RepoAccess(forge, repo, listed), LinkedCache(cache)
        self._lock = threading.Lock()
        self._turns: WeakValueDictionary[Path, threading.Lock] = WeakValueDictionary()  # by checkout

    def fetch(self, checkout: Repository, commit: str) -> Linked:
        """Any commit of a checkout with all its linked content, on the checkout's `Terms`.

        Raises LinkedError if some cannot be had, and CannotFetch or ForgeError while the forge is down.
        """
        with self._lock:
            turn = self._turns.setdefault(checkout.git_dir, threading.Lock())
        with turn:
            return _Walk(self._access, self._cache, checkout).from_top(commit)


class _Walk:
    """One pass through a commit and its submodules.

    Under an outsider's commit, each repository is walked beside `before`, which is what the base branch has
    in its place. What is the same in both is not the outsider's choice, and is `vouched` for.
    """

    def __init__(self, access: RepoAccess, cache: LinkedCache, checkout: Repository) -> None:
        self._access, self._cache, self._checkout = access, cache, checkout
        self._terms = Terms.of(checkout)
        self._own = checkout.git_dir / "sgate-linked"  # for what no other checkout may see
        self._allowance = Allowance((self._terms.outsiders_limit_mb or 0) << 20)
        self._count = 0

    def from_top(self, commit: str) -> Linked:
        terms, home = self._terms, self._access.home()
        vouched = not terms.outsider or self._checkout.is_ancestor(commit, terms.base)
        top, before = (Clone(self._checkout, each, home, private=True) for each in (commit, terms.base))
        return self._linked(top, None if vouched else before, vouched, ())

    def _linked(self, clone: Clone, before: Clone | None, vouched: bool, above: tuple[str, ...]) -> Linked:
        """`above` are the paths of the submodules that lead to this one."""
        submodules = {}
        earlier = list(self._located(before)) if before else []
        for each in submodules_of(clone.repository, clone.commit):
            if each.left_out:
                continue
            way = (*above, each.path)
            with self._explaining(f"The submodule {'/'.join(way)}"):
                location = self._locate(each, clone, len(way))
                found = (
                    (self._clone(each, location, way), None, True)
                    if vouched
                    else self._outsiders_clone(each, location, way, earlier)
                )
            submodules[each.path] = self._linked(*found, way)
        files = self._lfs_files(clone, before, vouched, "".join(f"{path}/" for path in above))
        return Linked(clone.repository, clone.commit, submodules, files)

    def _locate(self, submodule: Submodule, parent: Clone, depth: int) -> Location:
        self._count += 1
        if self._count > MOST_SUBMODULES or depth > MOST_DEPTH:
            raise Refused(
                f"is past the limit of {MOST_SUBMODULES} submodules, nested {MOST_DEPTH} deep. "
                "Give those that no job needs `update = none` in .gitmodules."
            )
        if not submodule.url:
            raise Refused(
                "has no entry with a `url` in .gitmodules, or that file is malformed. Add the entry, or "
                "remove the submodule with `git rm --cached`."
            )
        try:
            return locate(submodule.url, parent.location, self._access.forge)
        except BadUrl as why:
            raise Refused(
                f"has a URL that {why}. In .gitmodules, give it one such as ../NAME.git or "
                "https://HOST/OWNER/NAME.git."
            ) from None

    def _located(self, parent: Clone) -> Iterator[tuple[Submodule, Location]]:
        """The submodules that are fetched for a commit of the base branch."""
        for each in submodules_of(parent.repository, parent.commit):
            if each.url and not each.left_out:
                with contextlib.suppress(BadUrl):
                    yield each, locate(each.url, parent.location, self._access.forge)

    def _outsiders_clone(
        self,
        submodule: Submodule,
        location: Location,
        way: tuple[str, ...],
        earlier: list[tuple[Submodule, Location]],
    ) -> tuple[Clone, Clone | None, bool]:
        """A submodule that an outsider may have chosen, its `before`, and whether it is vouched for."""
        named = [each for each, place in earlier if place.key == location.key]
        if not named and not location.repo:
            raise Refused(
                f"comes from {location}, which is not on the forge, and which the base branch does not name. "
                "An outsider's pull request cannot have the server call it. A writer can add the submodule, "
                "or push this change to a branch here and open a pull request."
            )
        before = None
        if same := next((each for each in named if each.path == submodule.path), None):
            submodule = submodule._replace(shallow=same.shallow)
            if same.commit == submodule.commit:
                return self._clone(submodule, location, way), None, True
            with contextlib.suppress(Refused):  # the change may be what mends it
                before = self._clone(same, location, way)
        shared = bool(before) and not submodule.shallow
        clone = self._clone(submodule, location, way, shared, self._allowance.most_download(before))
        self._allowance.charge_submodule(clone, before)
        return clone, before, False

    def _clone(
        self,
        submodule: Submodule,
        location: Location,
        way: tuple[str, ...],
        shared: bool = True,
        most_bytes: int | None = None,
    ) -> Clone:
        folder = self._own / folder_name(way, location.key, submodule.commit, submodule.shallow, shared)
        outsider = self._terms.outsider
        try:
            return Cloning(
                self._access, self._cache, folder, submodule, location, outsider, shared, most_bytes
            ).clone()
        except GitFailed as error:
            if most_bytes is not None and size_limits.hit_a_bound(error):
                raise OverAllowance from None
            what = f"The submodule {'/'.join(way)} cannot be fetched from {location}"
            if location.repo:
                raise CannotFetch(f"{what}: {last_words(error)}") from None
            raise HostDown(
                f"{what}. Check its URL and that sgate's server can reach it, and try again. If a step "
                f"fetches it, give it `update = none` in .gitmodules. git said: {last_words(error)}"
            ) from None

    def _lfs_files(self, clone: Clone, before: Clone | None, vouched: bool, prefix: str) -> dict[str, Path]:
        if not (pointers := pointers_of(clone.repository, clone.commit, prefix)):
            return {}
        with self._explaining(f"The Git LFS file {prefix}{max(pointers, key=lambda at: pointers[at].size)}"):
            if not clone.location.repo:
                raise Refused(
                    f"belongs to {clone.location}, and the bot takes such files only from the forge. Keep a "
                    "copy of that repository there, or give the submodule `update = none` in .gitmodules."
                )
            if not vouched:
                self._allowance.charge_lfs(pointers.values(), _pointers_in(before))
        with self._cache.folder("lfs", clone.location.key, clone.private) as storage:
            files, why = self._download(clone, set(pointers.values()), storage, prefix)
        if missing := [path for path, pointer in pointers.items() if pointer not in files]:
            others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
            raise LinkedError(f"The Git LFS file {prefix}{missing[0]}{others} cannot be had. {why}")
        return {path: files[pointer] for path, pointer in pointers.items()}

    def _download(
        self, clone: Clone, wanted: set[Pointer], storage: Path, prefix: str
    ) -> tuple[dict[Pointer, Path], str]:
        """The files that can be had, and why others cannot. A fork's stay in this checkout."""
        from_forks = self._own / "lfs"
        storages = (storage,) if prefix else (storage, from_forks)

        def at_hand() -> dict[Pointer, Path]:
            return {each: each.file_in(at) for each in wanted for at in storages if lfs.is_in(at, each)}

        def sources() -> Iterator[tuple[GitRemote, Path]]:
            yield (
                self._access.logged_in(clone.location) if clone.private else GitRemote(clone.location),
                storage,
            )
            for pull in () if prefix else self._terms.pulls:
                if fork := self._access.fork_of(pull, self._checkout):
                    yield fork, from_forks

        if len(files := at_hand()) == len(wanted):
            return files, ""
        if not lfs.is_installed():
            return files, "sgate's server lacks git-lfs. Ask its operator to install that, and try again."
        try:
            for remote, into in sources():
                words = lfs.download(remote, wanted.difference(files), into, self._own)
                if len(files := at_hand()) == len(wanted):
                    break
        except GitFailed as error:
            raise CannotFetch(f"Git LFS files cannot be fetched: {last_words(error)}") from None
        forks = (
            " and the pull request's fork (a private fork must let the bot read it)"
            if self._terms.pulls
            else ""
        )
        return files, (
            f"Whatever .lfsconfig says, the bot takes such files only from {clone.location}"
            f"{'' if prefix else forks}. Upload them with `git lfs push --all`. git-lfs said: {words}"
        )

    @contextlib.contextmanager
    def _explaining(self, subject: str) -> Iterator[None]:
        """Turn a refusal into the error for users, which starts with what was refused."""
        try:
            yield
        except Refused as why:
            raise LinkedError(f"{subject} {why}") from None
        except OverAllowance:
            raise LinkedError(
                f"{subject} takes what submodules and Git LFS files add to the base branch past "
                f"{self._terms.outsiders_limit_mb} MiB, which is the limit for a pull request from outside "
                "the project. Make them smaller, or ask sgate's operator to raise `outsiders_max_size`."
            ) from None


def _pointers_in(before: Clone | None) -> list[Pointer]:
    with contextlib.suppress(LinkedError):  # the change may be what mends it
        if before:
            return list(pointers_of(before.repository, before.commit).values())
    return []
