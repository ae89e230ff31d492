"""Takes the workspace back to how the steps left it, since what tests leave there can hide a failure.

A `Rewinder` does that for a replay. `Leftovers`, between an experiment's trials, only removes new files.
"""

from __future__ import annotations

import contextlib
import os
import posixpath
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from sgate.protocol.blobs import FILE, TreeEntry
from sgate.protocol.files import remove_tree
from sgate.protocol.spec import Spec
from sgate.runner.workspace.checkout import ancestors
from sgate.runner.workspace.paths import Paths

_SPARED = (".git", "__pycache__")


class _Stamp(NamedTuple):
    """What shows that a file has changed. A folder has only a kind, since its contents have their own."""

    kind: int
    size: int = 0
    time_ns: int = 0


_FOLDER = _Stamp(stat.S_IFDIR)


class Rewinder:
    """Remembers the workspace's files, and can bring them back for a while.

    Make it before the first test process. Its paths are relative to the top of the source.
    """

    def __init__(self, spec: Spec, paths: Paths) -> None:
        self._spec = spec
        self._paths = paths
        self._root = paths.root
        self._aside = self._root.parent / "set-aside"
        self._before = self._stamps()

    @contextlib.contextmanager
    def rewound(self, *, keep_new: bool) -> Iterator[bool]:
        """Rewinds the workspace within this context, and yields whether all is as it was.

        It is not if a test changed a file that a step made. Afterwards the tests' own files return, since
        they may be artifacts. With `keep_new`, those that only the replay made stay too.
        """
        left = self._stamps()
        changed = [path for path, stamp in self._before.items() if left.get(path) != stamp]
        originals = self._originals(changed)
        in_the_way = [path for path in left if path not in self._before or path in originals]
        moved = _tops(in_the_way)
        for path in moved:
            _move(self._root / path, self._aside / path)
        stuck = {path for path in moved if os.path.lexists(self._root / path)}
        for path in filter(self._is_inside, changed):
            self._write_back(path, originals.get(path))
        start = self._stamps()
        try:
            yield start == self._before
        finally:
            there = self._stamps().keys()
            new = () if keep_new else there - start.keys()
            for path in _tops((there & {*new, *originals}) - stuck):
                _remove(self._root / path)
            for path in filter(self._is_inside, moved):
                _move(self._aside / path, self._root / path)
            remove_tree(self._aside)

    def _originals(self, paths: Iterable[str]) -> dict[str, TreeEntry]:
        """The source's entries for those of these files that no step or artifact had replaced."""
        spec, blobs = self._spec, self._paths.blobs
        checkout_times = set(self._paths.file_times.time_of.values())
        wanted = {path for path in paths if self._before[path].time_ns in checkout_times}
        if not wanted:
            return {}
        for need in spec.inputs:
            entries = blobs.read_tree(need.tree)
            wanted -= {posixpath.normpath(posixpath.join(spec.subdir, need.into, e.path)) for e in entries}
        return {e.path: e for e in blobs.read_tree(spec.source) if e.path in wanted and e.kind == FILE}

    def _is_inside(self, path: str) -> bool:
        """Whether a path stays in the workspace. A test may have put a link in place of a folder."""
        return not any((self._root / folder).is_symlink() for folder in ancestors(path))

    def _write_back(self, path: str, original: TreeEntry | None) -> None:
        target, stamp = self._root / path, self._before[path]
        with contextlib.suppress(OSError):
            if original:
                self._paths.blobs.copy_to(original.content, str(target))
                target.chmod(original.mode & 0o777)
                os.utime(target, ns=(stamp.time_ns, stamp.time_ns))
            elif stamp == _FOLDER:
                target.mkdir()

    def _stamps(self) -> dict[str, _Stamp]:
        """A stamp for every path, with each folder before its contents."""
        stamps = {}
        for entry in _walk(str(self._root)):
            with contextlib.suppress(OSError):
                stamps[entry.path.removeprefix(f"{self._root}/")] = _stamp(entry)
        return stamps


class Leftovers:
    """Removes the files that a trial added to the workspace, so that the next is not judged on them."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._original = {entry.path for entry in _walk(str(workspace))}

    def remove(self) -> None:
        for entry in _walk(str(self._workspace)):
            if entry.path not in self._original:
                _remove(Path(entry.path))


def _walk(top: str) -> Iterator[os.DirEntry[str]]:
    """All that is under a folder, with each folder before its contents. It follows no link."""
    folders = [top]
    for folder in folders:  # grows
        with contextlib.suppress(OSError):
            entries = [entry for entry in os.scandir(folder) if entry.name not in _SPARED]
            folders += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
            yield from entries


def _stamp(entry: os.DirEntry[str]) -> _Stamp:
    if entry.is_dir(follow_symlinks=False):
        return _FOLDER
    status = entry.stat(follow_symlinks=False)
    return _Stamp(stat.S_IFMT(status.st_mode), status.st_size, status.st_mtime_ns)


def _tops(paths: Iterable[str]) -> list[str]:
    """The paths that do not lie inside another of them."""
    chosen = set(paths)
    return sorted(path for path in chosen if chosen.isdisjoint(ancestors(path)))


def _move(source: Path, target: Path) -> None:
    """Moves a file or folder. Two folders are merged, and in any other clash `source` wins."""
    with contextlib.suppress(OSError):
        if _is_folder(source) and _is_folder(target):
            for name in os.listdir(source):
                _move(source / name, target / name)
        elif os.path.lexists(source):
            _remove(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _remove(path: Path) -> None:
    if _is_folder(path):
        remove_tree(path)
    else:
        with contextlib.suppress(OSError):
            path.unlink()
