"""Packs a folder into one file, and unpacks it. A shared disk is quicker with one file, and counts inodes.

After the mark, each entry is a line of JSON and, for a file, its bytes. The last line is their digest.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Callable, NamedTuple

from sgate.protocol.blobs import BLOCK_BYTES, FILE, FOLDER, LINK
from sgate.protocol.caches import MARK

_LONGEST_LINE = 1 << 16
_END = b"end\n"


class ArchiveMember(NamedTuple):
    """A file, link or folder in an archive."""

    path: str  # relative to the packed folder
    kind: str
    mode: int
    size: int = 0
    time_ns: int = 0  # 0 for a folder
    target: str = ""


class Unfit(Exception):
    """An archive cannot be read or must not be written. The text is a phrase that says why."""


def members_of(folder: Path) -> list[ArchiveMember]:
    """All in a folder, each folder before its contents. Links are not followed, and mounts are left out."""
    if not folder.is_dir():
        return []
    found, waiting, device = [], [""], folder.stat().st_dev
    for prefix in waiting:  # grows
        for entry in sorted(os.scandir(folder / prefix), key=lambda each: each.name):
            path, status = prefix + entry.name, entry.stat(follow_symlinks=False)
            mode = status.st_mode & 0o777
            if stat.S_ISDIR(status.st_mode) and status.st_dev == device:
                found.append(ArchiveMember(path, FOLDER, mode | 0o700))
                waiting.append(f"{path}/")
            elif stat.S_ISLNK(status.st_mode):
                found.append(ArchiveMember(path, LINK, mode, 0, status.st_mtime_ns, os.readlink(entry.path)))
            elif stat.S_ISREG(status.st_mode):
                found.append(ArchiveMember(path, FILE, mode, status.st_size, status.st_mtime_ns))
    return found


def pack(
    folder: Path,
    members: Sequence[ArchiveMember],
    target: BinaryIO,
    secrets: Sequence[bytes],
    check: Callable[[], None],
) -> None:
    """Writes an archive. Raises `Unfit` if it would hold a secret. `check` is called often, and may raise."""
    digest, overlap = hashlib.sha256(), max(map(len, secrets), default=0)
    target.write(MARK)
    for member in members:
        window = b""
        for block in _blocks_of(folder, member):
            check()
            window = window[-overlap:] + block if secrets else b""
            if any(secret in window for secret in secrets):
                raise Unfit(f"{member.path} in it holds a secret")
            digest.update(block)
            target.write(block)
    target.write(_END + digest.hexdigest().encode())


def unpack(
    archive: BinaryIO, folder: Path, taken: Collection[ArchiveMember], check: Callable[[], None]
) -> list[ArchiveMember]:
    """Writes an archive's files into a folder, around those that are `taken`. Returns what it wrote.

    It raises `Unfit` for a damaged archive. After any error, the folder is as it was.
    """
    written: list[ArchiveMember] = []
    try:
        _unpack(archive, folder, {member.path: member.kind for member in taken}, written, check)
    except BaseException:
        for member in reversed(written):
            with contextlib.suppress(OSError):
                (os.rmdir if member.kind == FOLDER else os.unlink)(folder / member.path)
        raise
    return written


def _blocks_of(folder: Path, member: ArchiveMember) -> Iterator[bytes]:
    yield json.dumps(member).encode() + b"\n"
    if member.kind == FILE:
        with open(folder / member.path, "rb") as file:
            yield from _exactly(file, member.size, f"{member.path} in it was still being written")


def _exactly(file: BinaryIO, size: int, otherwise: str) -> Iterator[bytes]:
    while size > 0:
        if not (block := file.read(min(size, BLOCK_BYTES))):
            raise Unfit(otherwise)
        size -= len(block)
        yield block


def _unpack(
    archive: BinaryIO,
    folder: Path,
    taken: dict[str, str],
    written: list[ArchiveMember],
    check: Callable[[], None],
) -> None:
    damaged, digest = "its archive is damaged", hashlib.sha256()
    if archive.read(len(MARK)) != MARK:
        raise Unfit(damaged)
    folders = {"", *(path for path, kind in taken.items() if kind == FOLDER)}  # so no link is written through
    while (line := archive.readline(_LONGEST_LINE)) != _END:
        check()
        digest.update(line)
        if not (member := _member_in(line)):
            raise Unfit(damaged)
        path = folder / member.path
        is_wanted = member.path not in taken and member.path.rpartition("/")[0] in folders
        written += [member] if is_wanted else []
        if member.kind == FILE:
            with open(path if is_wanted else os.devnull, "xb" if is_wanted else "wb") as file:
                for block in _exactly(archive, member.size, damaged):
                    check()
                    digest.update(block)
                    file.write(block)
        elif is_wanted and member.kind == LINK:
            os.symlink(member.target, path)
        elif is_wanted:
            os.mkdir(path)
            folders.add(member.path)
        if is_wanted and member.kind != LINK:
            os.chmod(path, member.mode & 0o777)
    if archive.read(_LONGEST_LINE) != digest.hexdigest().encode():
        raise Unfit(damaged)


def _member_in(line: bytes) -> ArchiveMember | None:
    try:
        member = ArchiveMember(*json.loads(line))
    except (ValueError, TypeError):
        return None
    is_typed = list(map(type, member)) == [str, str, int, int, int, str]
    is_inside = is_typed and not {"", ".", ".."} & set(member.path.split("/"))
    return member if is_inside and "\0" not in member.path + member.target else None
