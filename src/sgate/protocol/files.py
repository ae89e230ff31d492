"""Reading and writing files that other machines share, perhaps over NFS."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import json
import os
import re
import shutil
import stat
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)  # out of bytes, inodes or quota
_SYNCS_AT_ONCE = 32
_CANNOT_SYNC = (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP)
_FICLONE = 0x40049409
_BOOKKEEPING = (
    r"(^|/)(__pycache__|\.pytest_cache|Testing/Temporary|meson-private|meson-logs|\.cmake|\.s?ccache)/"
    r"|(^|/)(\.ninja_(log|deps)|config\.log|CMakeFiles/[^/]*\.(log|yaml)|[^/]*\.dist-info/RECORD)$"
)


def is_compiled(file: BinaryIO) -> bool:
    """Whether a file is a program, an object or a library, and no core dump. Reads its first bytes."""
    return starts_compiled(file.read(17))


def starts_compiled(head: bytes) -> bool:
    return head.startswith((b"\x7fELF", b"!<arch>\n")) and head[16:17] != b"\4"


def is_bookkeeping(path: str) -> bool:
    """Whether a path is of what tools keep for themselves, and can make again."""
    return re.search(_BOOKKEEPING, path) is not None


def text_as_saved(data: bytes) -> str:
    """Decode a user's text file: UTF-8, or the UTF-16 of Windows. Bad bytes are replaced."""
    return data.decode(json.detect_encoding(data), "replace")


def temporary_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.urandom(6).hex()}.tmp")


def nameless_file() -> BinaryIO:
    """A temporary file for a little data. It needs no room on a disk, if this Python can do that."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("sgate"), "w+b")
    import tempfile

    return tempfile.TemporaryFile()


def write_atomically(path: Path, data: bytes | str, mode: int = 0o600) -> None:
    """Write by rename, so that a reader sees all of the file or none of it, even after a crash."""
    temporary = temporary_beside(path)
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data.encode("utf-8", "surrogateescape") if isinstance(data, str) else data)
            file.flush()
            _sync_descriptor(file.fileno())
        os.replace(temporary, path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def sync(path: Path) -> None:
    """Wait until a file, or the names in a folder, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def sync_all(paths: Collection[Path]) -> None:
    """Sync many paths in parallel: a file server takes about as long for those as for one."""
    if len(paths) <= 4:
        for path in paths:
            sync(path)
        return
    from concurrent.futures import ThreadPoolExecutor  # slow to import

    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
        list(pool.map(sync, paths))


def _sync_descriptor(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC:
            raise


def clone(file: BinaryIO, copy: BinaryIO) -> bool:
    """Make a copy that takes no space until it is changed, and return whether the file system could."""
    try:
        fcntl.ioctl(copy, _FICLONE, file.fileno())
    except OSError:
        return False
    return True


def list_folder(folder: Path) -> list[str]:
    """The names in a folder. Listing also makes NFS forget that a file was missing a moment ago."""
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []


def read_plain(path: Path) -> bytes:
    """The content of a regular file.

    A pipe or device, which a job may have left in its place, reads as empty.
    """
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # `open` would ask for its status twice more
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            return b""
        return b"".join(iter(lambda: os.read(descriptor, 1 << 20), b""))
    finally:
        os.close(descriptor)


def read_if_there(path: Path) -> bytes | None:
    """A file's content, or None while it is missing or still empty."""
    try:
        return read_plain(path) or None
    except FileNotFoundError:
        return None


def remove_tree(folder: Path) -> None:
    """Remove as much of a folder as can be, including the read-only folders that some build tools leave.

    What a step has mounted in it, such as a data set, is left alone, and so is all behind a link.
    """
    if os.path.islink(folder) or not os.path.isdir(folder):
        return
    real = os.path.realpath(folder)
    mounts = {point for point in _mount_points() if f"{point}/".startswith(f"{real}/")}
    _remove_around(real, mounts)


def _remove_around(folder: str, mounts: set[str]) -> None:
    if not any(f"{point}/".startswith(f"{folder}/") for point in mounts):
        _remove_all(Path(folder))
    elif folder not in mounts:
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    _remove_around(entry.path, mounts)
                elif entry.path not in mounts:
                    os.unlink(entry.path)


def _mount_points() -> list[str]:
    try:
        lines = Path("/proc/self/mounts").read_bytes().split(b"\n")[:-1]
    except OSError:
        return []
    points = (line.split(b" ")[1] for line in lines)
    unescaped = (re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point) for point in points)
    return list(map(os.fsdecode, unescaped))


def _remove_all(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.is_dir():
        return
    with contextlib.suppress(OSError):
        folder.chmod(stat.S_IRWXU)
    for parent, children, _ in os.walk(folder):
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink():
                with contextlib.suppress(OSError):
                    child.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
