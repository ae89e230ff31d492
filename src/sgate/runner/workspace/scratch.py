"""A workspace's folder on a node's own disk, which is removed however its attempt ends.

Its maker removes it. If that is killed, a small guard process does. If that dies too, as with its node, the
next attempt on the node does.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import re
import shlex
import string
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from sgate.protocol import private
from sgate.protocol.files import NO_ROOM, list_folder, remove_tree
from sgate.protocol.full_disk import FullDisk, measure
from sgate.protocol.layout import SCRATCH_NAME, SCRATCH_PATH, new_scratch_folder
from sgate.protocol.result import Cause, Failure
from sgate.runner.failure import Failed, config_error, storage_failure
from sgate.runner.node_task import own_argv
from sgate.runner.workspace.checkout import TAG

FIX = "Correct `scratch` in the site file: it must name a folder that you can write to on every node."
_OWNER = ".owner"  # names the node, and is locked while the folder is in use
_ROOM = ".room"  # a link whose target is the bytes and inodes that were free at first
_LONGEST_PATH = 255
_TOP, _CLEAR = "SGATE_SCRATCH_FOLDER", "SGATE_SCRATCH_CLEAR"


def choose(scratch: str, variables: Mapping[str, str]) -> Path:
    """A new path in the site's `scratch`, with this node's variables filled in. Raises `Failed`."""
    try:
        text = string.Template(scratch).substitute(
            {name: value for name, value in variables.items() if value}
        )
    except KeyError as error:
        raise config_error(
            TAG, f"The scratch folder is {scratch}, but ${error.args[0]} is not set.", FIX
        ) from None
    except ValueError:
        raise config_error(TAG, f"The scratch folder {scratch} has a `$` without a name.", FIX) from None
    text = os.path.expanduser(text)
    real = os.path.realpath(text).rstrip("/")  # which is what a build bakes in
    if not (text.startswith("/") and re.fullmatch(SCRATCH_PATH, real, re.ASCII)) or len(real) > _LONGEST_PATH:
        allowed = f"a full path of up to {_LONGEST_PATH} letters, digits and . , + = @ % _ -"
        raise config_error(TAG, f"The scratch folder is {text!r} on this node, which is not {allowed}.", FIX)
    return new_scratch_folder(real)


def unusable(top: Path, error: OSError, node: str) -> Failed:
    """The failure for an error in a node's scratch folder. A full or broken disk is that node's fault."""
    message = f"The scratch folder {top.parent} cannot be used on {node}: {error.strerror}."
    if isinstance(error, (PermissionError, FileNotFoundError, NotADirectoryError, FileExistsError)):
        return config_error(TAG, message, FIX)
    if (disk := if_full(top, node)) and disk.is_its_own_doing:
        return config_error(
            TAG, f"The workspace does not fit in {top.parent} on {node}.", "Set a larger `scratch`."
        )
    fix = "Free the node's disk, or set a larger `scratch`." if error.errno in NO_ROOM else None
    return Failed(Failure(Cause.PREFLIGHT, TAG, message, nodes=(node,), fix=fix))


def if_full(top: Path, node: str) -> FullDisk | None:
    """If the disk is full, the room that it had when `top` was made.

    All of that counts as taken by the job, which may also write beside its workspace.
    """
    with contextlib.suppress(OSError, ValueError):
        if disk := measure(top / _OWNER):
            free_bytes, free_files = map(int, os.readlink(top / _ROOM).split())
            return replace(disk, taken=free_files if disk.of_files else free_bytes, node=node)
    return None


def checkout_failure(top: Path, error: Exception, node: str) -> Failure:
    """The failure for an error in a checkout, which reads from the work directory and writes to `top`."""
    if isinstance(error, OSError) and error.errno in (*NO_ROOM, errno.EROFS):
        return unusable(top, error, node).failure
    return storage_failure(error, TAG)


class ScratchFolder:
    """One workspace's folder on this node. Nobody else can open it, or have made it beforehand."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self._descriptors: list[int] = []  # the lock, and the guard's pipe
        self._is_made = False

    def make(self) -> None:
        """Raises OSError."""
        private.make_folder(self.top.parent)
        _remove_abandoned(self.top.parent)
        self.top.mkdir(mode=0o700)
        self._is_made, disk = True, os.statvfs(self.top)
        os.symlink(f"{disk.f_bavail * disk.f_frsize} {disk.f_favail}", self.top / _ROOM)
        self._descriptors.append(lock := private.opener(self.top / _OWNER, os.O_WRONLY | os.O_CREAT))
        with contextlib.suppress(OSError):  # without a lock it names no node, and so never seems abandoned
            fcntl.flock(lock, fcntl.LOCK_EX)
            os.write(lock, os.fsencode(os.uname().nodename))
        self._descriptors.append(_start_guard(self.top))

    def remove(self) -> None:
        if self._is_made:
            _remove(self.top)
        while self._descriptors:
            os.close(self._descriptors.pop())


def clear_scratch() -> int:
    """The guard's task."""
    _remove(Path(os.environ[_TOP]))
    return 0


def _start_guard(top: Path) -> int:
    """Starts a shell that removes the folder once the returned pipe is closed, if it is still there."""
    reading, writing = os.pipe()
    script = f'read -r _; [ ! -d "${_TOP}" ] || eval "exec ${_CLEAR}"'
    env = {**os.environ, _TOP: str(top), _CLEAR: shlex.join(own_argv("clear_scratch"))}
    actions = [
        (os.POSIX_SPAWN_DUP2, reading, 0),
        (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
        (os.POSIX_SPAWN_DUP2, 1, 2),
    ]
    try:
        os.posix_spawn("/bin/sh", ["sh", "-c", script], env, file_actions=actions, setpgroup=0)
    finally:
        os.close(reading)
    return writing


def _remove_abandoned(scratch: Path) -> None:
    """Removes this user's folders that nothing on this node holds. The disk may be shared after all."""
    with contextlib.suppress(PermissionError):
        for top in (scratch / name for name in list_folder(scratch) if re.fullmatch(SCRATCH_NAME, name)):
            with contextlib.suppress(OSError):
                if top.lstat().st_uid != os.geteuid() or top.is_symlink():
                    continue
                with open(top / _OWNER, "r+b") as owner:
                    if owner.read() == os.fsencode(os.uname().nodename):
                        fcntl.flock(owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        _remove(top)


def _remove(top: Path) -> None:
    """Removes the owner's file last, so that a removal that is cut short is finished by another."""
    for name in list_folder(top):
        remove_tree(top / name)
    remove_tree(top)
