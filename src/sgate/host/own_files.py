"""Opens a file that a job left in the work directory, where it may have put a link or a pipe instead."""

from __future__ import annotations

import errno
import os
import stat
from pathlib import Path
from typing import BinaryIO

IN_ATTEMPT = 4  # RUN-KEY/JOB/ATTEMPT/NAME
IN_JOB = 3
REPLACED = errno.ELOOP


def open_own(path: Path, depth: int = IN_ATTEMPT, may_be_shared: bool = False) -> BinaryIO:
    """Open a plain file, following no link in the last `depth` parts of its path.

    Anything else raises an OSError with REPLACED. So does a file with several names, unless `may_be_shared`.
    """
    replaced = OSError(REPLACED, "it was replaced by a link or a special file, and is not read", str(path))
    descriptor = os.open(Path(*path.parts[:-depth] or "/"), os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in path.parts[-depth:]:
            inner = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = inner
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or (status.st_nlink > 1 and not may_be_shared):
            raise replaced
    except OSError as error:
        os.close(descriptor)
        if error.errno in (REPLACED, errno.ENOTDIR, errno.ENXIO):
            raise replaced from None
        raise OSError(error.errno, error.strerror, str(path)) from None
    return open(descriptor, "rb")


def read_own(path: Path, depth: int, offset: int, most_bytes: int) -> bytes:
    with open_own(path, depth) as file:
        file.seek(offset)
        return file.read(most_bytes)
