"""File locks, with an error that explains a file system without them."""

from __future__ import annotations

import errno
import fcntl
from typing import IO, Any

UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
CURE = "Mount it with locks (Lustre: `flock`; NFS: without `nolock`, and with its lock service running)"


def lock(file: IO[Any], kind: int, setting: str) -> bool:
    """`flock` a file. False if another holds it and `kind` says not to wait.

    `setting` is what the user can change to move the file to another disk.
    """
    try:
        fcntl.flock(file, kind)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
        raise OSError(error.errno, explain(error, setting), str(file.name)) from None
    return True


def explain(error: OSError, setting: str) -> str:
    problem = f"Its file system cannot lock files (flock: {error.strerror})"
    return f"{problem}. {CURE}, or move {setting} to one that can"
