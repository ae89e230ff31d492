"""Points the paths that a build baked into its artifacts at this workspace, so that each job has its own.

In text a path is replaced. In a compiled file it must keep its length, so it leads through a link that
`PathAliases` makes.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import posixpath
import re
import shlex
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sgate.protocol.blobs import FILE, LINK, TreeEntry
from sgate.protocol.files import list_folder, starts_compiled
from sgate.protocol.layout import ALIAS, Workspaces, runs_of
from sgate.protocol.spec import Input, Spec
from sgate.runner.workspace.artifacts import LIBRARY, OriginalContent, stamp
from sgate.runner.workspace.baked import CHECKSUMS, RECORDS, in_archive, is_archive, rest_of
from sgate.runner.workspace.checkout import ancestors
from sgate.runner.workspace.paths import Paths

TEXT_BYTES = 1 << 26  # gtest_discover_tests writes large files
SHEBANG_BYTES = 127  # Linux before 5.1 reads no more
_NINJA_DEPS = b"# ninjadeps\n"
_MESON_STATE = re.compile(r"(^|/)meson-private/[^/]*\.dat$")
_OF_A_TOOL = ("CMakeCache.txt", "CTestTestfile.cmake", "build.ninja", "config.status", "pyvenv.cfg")
_WITHIN_A_PATH = re.compile(rb"(?<!-[ILBo])(?<!-isystem)(?<=[\w.])")


class _Baked(NamedTuple):
    """A path into another workspace, by its offsets in a file."""

    start: int
    end: int  # of the part that names a workspace
    rest: str  # empty, or from a slash on
    is_top: bool  # else that part is the steps' folder, as in a container


def relocate(spec: Spec, paths: Paths, source: list[TreeEntry]) -> dict[str, OriginalContent]:
    """Rewrites the paths in all inputs. Returns the changed files that can be handed on as they came."""
    originals = {}
    for need in spec.inputs:
        if need.built_in and need.built_in != paths.seen(paths.workspace / need.into, paths.main_image):
            relocation = _Relocation(spec, paths, source, need, paths.blobs.read_tree(need.tree))
            changed = dict(relocation.run())
            if relocation.mends_programs:
                paths.mended.add(need.job)
            if not need.into and Workspaces([str(paths.workdir.runs)]).find(os.fsencode(need.built_in)):
                originals.update(changed)
    return originals


def relocate_restored(spec: Spec, paths: Paths, source: list[TreeEntry], entries: list[TreeEntry]) -> None:
    """Rewrites the paths in a cache's files, which name the workspaces of earlier runs."""
    list(_Relocation(spec, paths, source, Input("", "", built_in=str(paths.workspace)), entries).run())


class _Relocation:
    """Rewrites the files and links of one input."""

    def __init__(
        self, spec: Spec, paths: Paths, source: list[TreeEntry], need: Input, entries: list[TreeEntry]
    ) -> None:
        self._subdir = spec.subdir
        self._paths = paths
        self._need = need
        self._folder = paths.workspace / need.into
        self._entries = entries
        self._source = {entry.path: entry.content for entry in source}
        runs = runs_of(need.built_in)
        # What the builder only handed on may name the workspace of a job before it.
        tops = {top for top in (runs, str(paths.workdir.runs)) if top}
        self._workspaces = Workspaces([*tops, *map(os.path.realpath, tops)])
        is_workspace = bool(self._workspaces.find(os.fsencode(need.built_in)))
        self._in_container = None if is_workspace else re.escape(os.fsencode(need.built_in)) + rb"(?![\w.-])"
        self.mends_programs = is_workspace and not paths.main_image  # until one is met that it cannot

    def run(self) -> Iterator[tuple[str, OriginalContent]]:
        tools = tuple(
            entry.path.removesuffix(name)
            for entry in self._entries
            if (name := posixpath.basename(entry.path)) in _OF_A_TOOL
        )
        for entry in self._entries:
            is_source = self._source.get(posixpath.join(self._subdir, entry.path)) == entry.content
            # In a build tool's folder such files are read again.
            is_record = entry.path.endswith(RECORDS) and not entry.path.startswith(tools)
            if entry.kind == FILE and not is_source and not is_record and not entry.path.endswith(".pyc"):
                path = self._folder / entry.path
                if self._rewrite(path, entry):
                    yield entry.path, OriginalContent(stamp(path.stat()), entry.content)
            elif entry.kind == LINK:
                self._relink(self._folder / entry.path, os.fsencode(entry.content))

    def _rewrite(self, path: Path, entry: TreeEntry) -> bool:
        """Rewrites one file, and keeps its mode and times. Returns whether it changed."""
        if not os.access(path, os.R_OK):
            return False
        with open(path, "rb") as file:
            status, head = os.fstat(file.fileno()), file.read(1 << 16)
            is_binary = starts_compiled(head) or head.startswith(_NINJA_DEPS)
            if is_binary or (head and _MESON_STATE.search(entry.path)):
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                    writes = self._in_compiled(data)
                size = status.st_size
            elif b"\0" in head or status.st_size > TEXT_BYTES:
                if self.mends_programs and is_archive(head) and self._has_stranded_libraries:
                    self.mends_programs = not any(
                        each.in_program for each in in_archive(path, self._workspaces) or ()
                    )
                return False
            else:
                old = head + file.read()
                new = self._in_text(old)
                writes, size = [(0, new)] if new != old and b"\0" not in old else [], len(new)
        if not writes or self._has_checksum(entry.path):
            self.mends_programs &= not (writes and is_binary)
            return False
        path.chmod(0o600)
        with open(path, "r+b") as target:
            for offset, part in writes:
                target.seek(offset)
                target.write(part)
            target.truncate(size)
        path.chmod(entry.mode & 0o777)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        if path.suffix == ".py":  # with the same time and size, its bytecode would seem current
            for compiled in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
                compiled.unlink()
        return True

    def _relink(self, link: Path, target: bytes) -> None:
        for baked in self._baked(target)[:1]:
            if baked.start == 0:
                root, skipped = self._new_root(baked)
                own = f"{root}{os.fsdecode(target[baked.end + skipped :])}"
                status = link.lstat()
                link.unlink()
                link.symlink_to(os.path.relpath(own, link.parent))
                os.utime(link, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)

    def _in_text(self, text: bytes) -> bytes:
        parts, done = [], 0
        for baked in self._baked(text):
            root, skipped = self._new_root(baked)
            new = os.fsencode(self._paths.seen(root, self._paths.main_image))
            if space := re.search(rb"[\\$] ", text[baked.start : baked.end]):
                new = new.replace(b" ", space[0])
            parts += [text[done : baked.start], new]
            done = baked.end + skipped
        if not parts:
            return text
        new = b"".join([*parts, text[done:]])
        is_interpreter = re.fullmatch(rb"#! ?", parts[0])
        return _startable(new, len(parts[0]), len(parts[1])) if is_interpreter else new

    def _in_compiled(self, data: bytes | mmap.mmap) -> list[tuple[int, bytes]]:
        """The replacements for a compiled file, each with its offset.

        There are none for a container, which sees no other workspace, and gets libraries through
        LD_LIBRARY_PATH.
        """
        writes = []
        for baked in () if self._paths.main_image else self._baked(data):
            root, skipped = self._new_root(baked)
            old = os.fsdecode(data[baked.start : baked.end])
            # A cache must never lead to an earlier run's libraries: this job is yet to build its own.
            own = f"{root}{baked.rest[skipped:]}"
            if not baked.is_top or (self._need.tree and _lacks_libraries(own, old + baked.rest)):
                continue
            # A job that handed on a program without its libraries has kept them, but their builder has not.
            giver = self._need.built_in.removesuffix(f"/{self._subdir}")
            if self._need.tree and not self._in_container and _lacks_libraries(own, giver + baked.rest):
                root, skipped = Path(giver), 0
            elif f"/{ALIAS}" in old and not os.path.exists(own):  # it led to a folder of `into`
                self.mends_programs = False
            if alias := self._paths.aliases.of(root, baked.end - baked.start, baked.rest[:skipped]):
                writes.append((baked.start, os.fsencode(alias)))
            else:
                self.mends_programs = False
        return writes

    def _baked(self, data: bytes | mmap.mmap) -> list[_Baked]:
        spans = {end: (start, True) for start, end in self._workspaces.find(data)}
        for match in re.finditer(self._in_container, data) if self._in_container else ():
            if not _WITHIN_A_PATH.match(data, match.start()):
                spans.setdefault(match.end(), (match.start(), False))
        return sorted(
            _Baked(start, end, rest_of(data, end), is_top) for end, (start, is_top) in spans.items()
        )

    def _new_root(self, baked: _Baked) -> tuple[Path, int]:
        """The folder that takes the place of the workspace, and of how many more bytes after it."""
        prefix = f"/{self._subdir}" if baked.is_top and self._subdir else ""
        if not f"{baked.rest}/".startswith(f"{prefix}/"):
            return self._paths.root, 0
        name = baked.rest[len(prefix) :].strip("/")
        folder = self._folder if self._need.into and self._is_artifact(name) else self._paths.workspace
        return folder, len(os.fsencode(prefix))

    def _is_artifact(self, name: str) -> bool:
        """Whether a path leads at least as far into the artifacts as into the source."""
        for prefix in ancestors(f"{name}/"):
            if prefix in self._own_paths:
                return True
            if posixpath.join(self._subdir, prefix) in self._source_paths:
                return False
        return False

    def _has_checksum(self, name: str) -> bool:
        return name in self._checksums or os.fsencode(posixpath.basename(name)) in self._checksums

    @cached_property
    def _has_stranded_libraries(self) -> bool:
        return not os.path.isdir(self._need.built_in) and any(
            LIBRARY.search(each.path) for each in self._entries
        )

    @cached_property
    def _checksums(self) -> set[str | bytes]:
        """The paths that have a checksum or signature beside them, and the names in lists of checksums."""
        found: set[str | bytes] = set()
        for entry in self._entries:
            if entry.kind == FILE and CHECKSUMS.search(entry.path):
                found.add(posixpath.splitext(entry.path)[0])
                with contextlib.suppress(PermissionError), open(self._folder / entry.path, "rb") as file:
                    found.update(re.findall(rb"(?m)^[0-9a-f]{32,} [ *](?:.*/)?(.+)$", file.read(TEXT_BYTES)))
        return found

    @cached_property
    def _own_paths(self) -> set[str]:
        return {prefix for entry in self._entries for prefix in ancestors(f"{entry.path}/")}

    @cached_property
    def _source_paths(self) -> set[str]:
        return {prefix for path in self._source for prefix in ancestors(f"{path}/")}


def _lacks_libraries(own: str, builders: str) -> bool:
    """Whether the builder's path has libraries that ours lacks. Those can only be loaded from there."""
    if LIBRARY.search(builders):
        return os.path.exists(builders) and not os.path.exists(own)
    with contextlib.suppress(OSError):
        names = list_folder(Path(builders))
        return any(LIBRARY.search(name) and not os.path.exists(f"{own}/{name}") for name in names)
    return False


def _startable(script: bytes, start: int, root_bytes: int) -> bytes:
    """The script, with a shebang that works.

    A first line that is too long, or has a space in its path, becomes two lines: sh then starts Python.
    """
    line, _, body = script.partition(b"\n")
    root, (name, _, option) = line[start : start + root_bytes], line[start + root_bytes :].partition(b" ")
    if (len(line) <= SHEBANG_BYTES and b" " not in root) or b"python" not in name:
        return script
    command = shlex.join(map(os.fsdecode, filter(None, (root + name, option.strip()))))
    # After a form feed, "#" starts a comment for Python, and is a missing command for sh.
    return b'#!/bin/sh\n\f# 2>/dev/null || exec %s "$0" "$@"\n%s' % (os.fsencode(command), body)
