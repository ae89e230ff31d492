"""`Failed`, by which any part of the runner fails the attempt, and helpers that describe a failure."""

from __future__ import annotations

import errno
import signal

from sgate.protocol.result import Cause, Failure

_STORAGE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.EROFS, errno.EFBIG)
_CRASHES = (signal.SIGILL, signal.SIGTRAP, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV)
CRASH_CODES = tuple(128 + number for number in _CRASHES)


class Failed(Exception):
    """Fails the current step. Its `Failure` goes into the result, if it is the attempt's first."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


def config_error(tag: str, message: str, fix: str | None = None) -> Failed:
    """The failure for a mistake in the pipeline, which a retry cannot help."""
    return Failed(Failure(Cause.CONFIG, tag, message, fix=fix))


def shell_code(returncode: int) -> int:
    """Python's return code of a process as a shell would give it, with 128 + N for signal N."""
    return returncode if returncode >= 0 else 128 - returncode


def describe_exit(code: int) -> str:
    """An exit code in words, such as `exited with code 139 (SIGSEGV)`."""
    try:
        return f"exited with code {code} ({signal.Signals(code - 128).name})"
    except ValueError:
        return f"exited with code {code}"


def as_failure(error: Exception, tag: str) -> Failure:
    """Classifies an exception in the step `tag`. One that nobody expected is sgate's own error."""
    if isinstance(error, Failed):
        return error.failure
    if isinstance(error, OSError) and error.errno in _STORAGE_ERRORS:
        return storage_failure(error, tag)
    return Failure(Cause.INTERNAL, tag, f"The runner failed in '{tag}': {type(error).__name__}: {error}")


def storage_failure(error: Exception, tag: str) -> Failure:
    return Failure(Cause.WORKDIR, tag, f"The work directory cannot be used: {error}")
