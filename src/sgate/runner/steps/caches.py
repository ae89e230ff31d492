"""Restores a job's caches before its steps, and saves them once it has passed.

A cache only saves time. So one that cannot be restored or saved gives a warning, and fails nothing.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import posixpath
import re
import shutil
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from sgate.protocol import private
from sgate.protocol.blobs import FOLDER, TreeEntry, digest_of
from sgate.protocol.caches import ARCHIVE, UNFINISHED, CachePlan, CacheReport, evict, scope_of
from sgate.protocol.files import list_folder, remove_tree
from sgate.protocol.work import Cache
from sgate.runner.failure import config_error
from sgate.runner.session import Session
from sgate.runner.workspace import archive, globs
from sgate.runner.workspace.archive import ArchiveMember, Unfit
from sgate.runner.workspace.checkout import ancestors

RESTORE_TAG, SAVE_TAG = "cache", "save-cache"
_SHORTEST_SECRET = 8  # a shorter text is in any large cache by chance
_MEMBER_BYTES = 100  # an estimate of its line in an archive, apart from its path
_SECOND_NS = 10**9
_SPARE_S = 10  # of the allocation, which saving leaves for the result


@dataclass
class _Folder:
    """One cache in this workspace."""

    cache: Cache
    name: str  # the middle part of its archives' names
    # By the source and the needs, and so never the cache's.
    given: list[ArchiveMember] = field(default_factory=list)
    restored: list[ArchiveMember] | None = None  # its own members before the steps


class Caches:
    """The caches of one attempt."""

    def __init__(self, session: Session, plan: CachePlan) -> None:
        self._session, self._plan = session, plan
        self._store = session.paths.workdir.caches
        self._folders: list[_Folder] = []
        self._report = CacheReport()

    def restore(self) -> None:
        """Fills each folder from its archive, if there is one. Raises `Failed` if a key names no file."""
        self._folders = [_Folder(cache, self._name_of(cache)) for cache in self._session.spec.work.caches]
        for folder in list(self._folders):
            try:
                folder.given = archive.members_of(self._path_of(folder))
            except (OSError, Unfit) as error:
                self._warn(RESTORE_TAG, f"The cache {folder.cache.path} is not used: {_why(error)}.")
                self._folders.remove(folder)
                continue
            if not any(self._restore(folder, name) for name in self._candidates(folder)):
                self._session.note(RESTORE_TAG, f"{folder.cache.path} starts empty")

    def save(self) -> None:
        """Stores each folder that has changed, and makes room for it among the other archives."""
        for folder in self._folders:
            try:
                self._save(folder)
            except (OSError, Unfit) as error:
                self._warn(SAVE_TAG, f"The cache {folder.cache.path} was not saved: {_why(error)}.")

    def remove_compiler_caches(self) -> None:
        """Frees their many files in a workspace that stays until `gc`. No later job looks there."""
        for folder in self._folders:
            if folder.cache.compiler_cache:
                with contextlib.suppress(Unfit):
                    remove_tree(self._path_of(folder))

    def _name_of(self, cache: Cache) -> str:
        """A digest of the job, the folder, the kind of processor, and the files of the key."""
        workspace, files = self._session.workspace, set[Path]()
        for pattern in cache.key:
            found = self._files_matching(pattern.removeprefix("!"))
            if pattern.startswith("!"):
                files -= found
            elif found:
                files |= found
            else:
                message = f"The key {pattern!r} of the cache {cache.path} matches no file."
                fix = "Name files of the source, or artifacts of a needed job."
                raise config_error(RESTORE_TAG, message, fix)
        key = [(os.path.relpath(path, workspace), _digest(path)) for path in sorted(files)]
        parts = [self._plan.job, cache.path, os.uname().machine, key]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

    def _files_matching(self, pattern: str) -> set[Path]:
        """It reads the glob as `paths` does: also from the repository's top, and `*.c` in any folder."""
        if pattern.startswith("*") and "/" not in pattern.rstrip("/"):
            pattern = f"**/{pattern}"
        root = self._session.paths.root
        found = [path for top in {root, self._session.workspace} for path in globs.matches(top, pattern)]
        found += [top / member.path for top in found for member in archive.members_of(top)]
        return {path for path in found if path.is_file() and ".git" not in path.relative_to(root).parts}

    def _path_of(self, folder: _Folder) -> Path:
        workspace = self._session.workspace
        for path in (workspace / part for part in ancestors(f"{folder.cache.path}/")):
            if path.is_symlink() or (path.exists() and not path.is_dir()):
                raise Unfit(f"{path.relative_to(workspace)} is a link or a file, and no folder")
        return workspace / folder.cache.path

    def _archives(self, folder: _Folder, scope: str) -> list[str]:
        """The names of the folder's archives in a scope, the newest last."""
        start, names = f"{scope}-{folder.name}-", list[str]()
        with contextlib.suppress(OSError):
            names = list_folder(self._store)
        return sorted(name for name in names if name.startswith(start) and re.fullmatch(ARCHIVE, name))

    def _candidates(self, folder: _Folder) -> list[str]:
        if only := self._plan.only:
            return [name for name in only if f"-{folder.name}-" in name]
        return [name for scope in self._plan.reads for name in self._archives(folder, scope)[-1:]]

    def _restore(self, folder: _Folder, name: str) -> bool:
        session, path = self._session, self._path_of(folder)
        is_new = not path.exists()
        try:
            with open(self._store / name, "rb") as file:
                path.mkdir(parents=True, exist_ok=True)
                members = archive.unpack(file, path, folder.given, lambda: session.limits.check(RESTORE_TAG))
        except (OSError, Unfit) as error:
            if is_new:
                remove_tree(path)
            if not isinstance(error, FileNotFoundError):  # else it was replaced or evicted just now
                self._warn(RESTORE_TAG, f"The cache {folder.cache.path} was not restored: {_why(error)}.")
            return False
        if not members:  # it stands for a cache that did harm, and hides the base's
            if is_new:
                remove_tree(path)
            folder.restored = []
            return True
        self._note(restored=(*self._report.restored, name))
        self._age(path, members)
        if not folder.cache.compiler_cache:
            self._relocate(folder.cache.path, members)
        folder.restored = self._own_members(folder)
        if not self._plan.only:
            with contextlib.suppress(OSError):
                os.utime(self._store / name)  # eviction goes by this
        is_own = scope_of(name) == self._plan.writes
        whose = "" if self._plan.only else " from this branch" if is_own else " from the base branch"
        session.note(RESTORE_TAG, f"restored {folder.cache.path}{whose}: {_size(members)}")
        return True

    def _age(self, path: Path, members: list[ArchiveMember]) -> None:
        """Gives the files their times, moved back until all the source is newer: then nothing seems built."""
        now = time.time_ns()
        latest = min(self._session.paths.file_times.time_of.values(), default=now) - 2 * _SECOND_NS
        excess = max(0, max(member.time_ns for member in members) - latest)
        shift = -(-excess // _SECOND_NS) * _SECOND_NS
        for member in members:
            modified = latest if member.kind == FOLDER else max(_SECOND_NS, member.time_ns - shift)
            os.utime(path / member.path, ns=(now, modified), follow_symlinks=False)

    def _relocate(self, folder: str, members: list[ArchiveMember]) -> None:
        from sgate.runner.workspace.relocation import relocate_restored

        session = self._session
        entries = [TreeEntry(posixpath.join(folder, m.path), m.kind, m.mode, m.target) for m in members]
        relocate_restored(session.spec, session.paths, session.launcher.confinement.source, entries)

    def _own_members(self, folder: _Folder) -> list[ArchiveMember]:
        """What is in the folder, less the given files: one that a later commit removes must not come back."""
        given = {member.path for member in folder.given}
        own = [member for member in archive.members_of(self._path_of(folder)) if member.path not in given]
        above = {path for member in own for path in ancestors(member.path)} & given
        parents = [member._replace(kind=FOLDER, size=0) for member in folder.given if member.path in above]
        return [*parents, *own]

    def _save(self, folder: _Folder) -> None:
        plan, members = self._plan, self._own_members(folder)
        assert plan.writes
        replaces_suspect = not plan.reads
        if members == (folder.restored or []) and not replaces_suspect:
            self._session.note(SAVE_TAG, f"{folder.cache.path} is {'unchanged' if members else 'empty'}")
            return
        size = sum(member.size + len(member.path) + _MEMBER_BYTES for member in members)
        if size > plan.largest_bytes:
            limit = _megabytes(plan.largest_bytes)
            raise Unfit(
                f"it has {_megabytes(size)}, and the limit is {limit}, half the cluster's `cache_size`"
            )
        private.make_folder(self._store)
        if shutil.disk_usage(self._store).free < 2 * size:
            raise Unfit("it would take most of the room that the work directory has left")
        older = self._archives(folder, plan.writes)
        # Another node's clock may be ahead of this one's.
        version = max([time.time_ns(), *(int(name[-16:], 16) + 1 for name in older)])
        self._write(folder, members, f"{plan.writes}-{folder.name}-{version:016x}")
        self._note(saved=(*self._report.saved, folder.cache.path))
        self._session.note(SAVE_TAG, f"saved {folder.cache.path}: {_size(members)}")
        # Controls need the very archive that an attempt failed with, which may be another shard's.
        tests = self._session.spec.work.tests
        spared = older if replaces_suspect else self._report.restored if tests and tests.shards > 1 else ()
        with contextlib.suppress(OSError):
            for name in set(older).difference(spared):
                (self._store / name).unlink(missing_ok=True)
            evict(self._store, plan.limit_bytes)

    def _write(self, folder: _Folder, members: list[ArchiveMember], name: str) -> None:
        known = self._session.private
        passwords = (login.split(":", 1)[-1] for login in known.logins.values())
        texts = {os.fsencode(text.strip()) for text in (*known.secrets.values(), *passwords, *known.masked)}
        secrets = [text for text in texts if len(text) >= _SHORTEST_SECRET]
        unfinished = self._store / f"{UNFINISHED}{name[:-16]}{os.urandom(8).hex()}"
        try:
            with open(unfinished, "xb", opener=private.opener) as file:
                archive.pack(self._path_of(folder), members, file, secrets, self._check_time)
            os.replace(unfinished, self._store / name)
        finally:
            unfinished.unlink(missing_ok=True)

    def _check_time(self) -> None:
        limits = self._session.limits
        if limits.termination.signal:
            raise Unfit("the job was stopped")
        if limits.allocation_left_s() < min(_SPARE_S, self._session.spec.margin_s / 2):
            raise Unfit("the job's `time` was nearly over")

    def _warn(self, tag: str, text: str) -> None:
        self._session.note(tag, f"warning: {text}")
        self._note(warnings=(*self._report.warnings, text))

    def _note(self, **changes: tuple[str, ...]) -> None:
        self._session.paths.caches = self._report = replace(self._report, **changes)


def _digest(path: Path) -> str:
    with open(path, "rb") as file:
        return digest_of(file)


def _why(error: Exception) -> str:
    return (error.strerror if isinstance(error, OSError) else None) or str(error)


def _size(members: list[ArchiveMember]) -> str:
    files = sum(member.kind != FOLDER for member in members)
    return f"{files} file{'s' * (files != 1)}, {_megabytes(sum(member.size for member in members))}"


def _megabytes(size: int) -> str:
    return f"{size / (1 << 20):.1f} MB"
