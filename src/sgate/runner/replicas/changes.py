"""Finds what has changed in one node's copy of a workspace, and takes in the changes of the others.

Changes travel through the work directory as one tar file for each node, with a line of JSON before it.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import stat
import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, cast

from sgate.protocol import private
from sgate.protocol.blobs import digest_of
from sgate.protocol.files import list_folder, remove_tree, temporary_beside

Stamp = tuple[int, int, int, int]  # mode, size and two times; a folder has only a mode
_TRIES = 3


class Replica:
    """One node's copy. `stamps` are of its files when they were last sent, received or checked out."""

    def __init__(self, top: Path, stamps: dict[str, Stamp] | None = None, sent: Sequence[str] = ()) -> None:
        self._top = top
        self.stamps = self._scan() if stamps is None else stamps
        self.sent = list(sent)  # the paths in the last changes

    def send(self, file: Path) -> bool:
        """Writes this node's changes to `file`, if it has any."""
        for _ in range(_TRIES - 1):
            with contextlib.suppress(OSError):  # a service may have cut a file meanwhile
                return self._send(file)
        return self._send(file)

    def receive(self, files: Sequence[Path]) -> list[str]:
        """Applies other nodes' changes. Returns the files to which two nodes have given different contents.

        What this node has changed itself stays.
        """
        clashes, taken = [], set(self.sent)

        def is_taken(name: str) -> bool:
            here = _stamp(self._top / name)
            return bool(here) and (name in taken or here != self.stamps.get(name))

        for path in files:
            list_folder(path.parent)
            with open(path, "rb") as file:
                removed, changed = json.loads(file.readline())
                for name in (name for name in reversed(removed) if not is_taken(name)):
                    with contextlib.suppress(OSError):  # a folder stays while it holds this node's files
                        (os.rmdir if _is_folder(self.stamps.get(name)) else os.unlink)(self._top / name)
                        del self.stamps[name]
                with tarfile.open(fileobj=file, mode="r|") as archive:
                    for member in archive:
                        if not is_taken(member.name):
                            self._write(archive, member, changed[member.name][2])
                            taken.add(member.name)
                        elif not _is_same(self._top / member.name, archive, member):
                            clashes.append(member.name)
        return clashes

    def _send(self, path: Path) -> bool:
        now = self._scan()
        removed = sorted(self.stamps.keys() - now.keys())
        changed = {name: stamp for name, stamp in sorted(now.items()) if stamp != self.stamps.get(name)}
        if removed or changed:
            with open(path, "wb", opener=private.opener) as file:
                file.write(json.dumps([removed, changed]).encode() + b"\n")
                with tarfile.open(fileobj=file, mode="w|") as archive:
                    for name in changed:
                        archive.inodes.clear()  # type: ignore[attr-defined]  # a stream has no hard links
                        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                            archive.add(self._top / name, name, recursive=False)
        self.stamps, self.sent = now, [*removed, *changed]
        return bool(self.sent)

    def _write(self, archive: tarfile.TarFile, member: tarfile.TarInfo, time_ns: int) -> None:
        path = self._top / member.name
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):  # of its folder
            if member.isdir():
                if not _is_folder(_stamp(path)):
                    path.unlink(missing_ok=True)
                    path.mkdir()
                path.chmod(member.mode | 0o700)
            else:
                new = temporary_beside(self._top / "received")  # a program that runs cannot be overwritten
                if member.issym():
                    new.symlink_to(member.linkname)
                elif content := archive.extractfile(member):
                    with open(new, "xb") as target:
                        shutil.copyfileobj(content, target)
                    new.chmod(member.mode & 0o777)
                os.utime(new, ns=(time_ns, time_ns), follow_symlinks=False)
                remove_tree(path)
                os.replace(new, path)
            if stamp := _stamp(path):
                self.stamps[member.name] = stamp

    def _scan(self) -> dict[str, Stamp]:
        """Hidden names at the top are sgate's own. What a step has mounted is left out."""
        stamps, start = {}, len(str(self._top)) + 1
        for parent, folders, files in os.walk(self._top):
            folders[:] = [name for name in folders if not os.path.ismount(f"{parent}/{name}")]
            for path in (f"{parent}/{name}" for name in (*folders, *files)):
                if path[start] != "." and (stamp := _stamp(path)):
                    stamps[path[start:]] = stamp
        return stamps


def _is_same(path: Path, archive: tarfile.TarFile, member: tarfile.TarInfo) -> bool:
    if member.issym() or path.is_symlink():
        return path.is_symlink() and os.readlink(path) == member.linkname
    if member.isdir() or path.is_dir():
        return member.isdir() and path.is_dir()
    with open(path, "rb") as file:
        return digest_of(file) == digest_of(cast("BinaryIO", archive.extractfile(member)))


def _stamp(path: Path | str) -> Stamp | None:
    """None for what is not there, or is a socket or the like."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    if stat.S_ISDIR(status.st_mode):
        return status.st_mode, 0, 0, 0
    is_copied = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
    return (status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns) if is_copied else None


def _is_folder(stamp: Stamp | None) -> bool:
    return bool(stamp and stat.S_ISDIR(stamp[0]))
