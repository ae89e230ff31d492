"""Checks that two Unix accounts are apart, so that jobs under one cannot reach the other's files."""

from __future__ import annotations

import contextlib
import os
import pwd
import socket
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Folder:
    """A folder's identity. Its inode and owner tell it from one with the same path on another machine."""

    path: Path
    inode: int
    owner: int


@dataclass(frozen=True)
class Account:
    """A Unix account on a machine, with its work directory and home, where those exist."""

    machine: str
    user: int
    workdir: Folder | None
    home: Folder | None


def account(workdir: Path) -> Account:
    """Describe the account that this process runs as."""
    home = None
    with contextlib.suppress(KeyError):  # as in some containers
        home = _folder(Path(pwd.getpwuid(os.geteuid()).pw_dir))
    return Account(_machine(), os.geteuid(), _folder(workdir), home)


def overlap(other: Account, workdir: str) -> str | None:
    """How this account, with this work directory, overlaps the other, as words for a message; None if not."""
    user, own = os.geteuid(), Path(os.path.realpath(os.path.expanduser(workdir)))
    is_here = _machine() == other.machine
    seen = [folder for folder in (other.workdir, other.home) if folder and _folder(folder.path) == folder]
    if user == other.user and (is_here or any(folder.owner == user for folder in seen)):
        return "is the same Unix account as"
    if other.workdir and (is_here or other.workdir in seen):
        theirs = other.workdir.path
        if own.is_relative_to(theirs) or theirs.is_relative_to(own):
            return "shares its `workdir` with"
    owned = (folder.path for folder in seen if folder.owner == other.user)
    return next((f"may write to {path}, a folder of" for path in owned if os.access(path, os.W_OK)), None)


def _folder(path: Path) -> Folder | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return Folder(path.resolve(), status.st_ino, status.st_uid)


def _machine() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text()
    except OSError:
        return socket.gethostname()
