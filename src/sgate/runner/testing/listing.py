"""Reads the files that name a job's tests, such as a framework's listing, up to a size."""

from __future__ import annotations

import os
from pathlib import Path

from sgate.protocol.log_format import TESTS_TAG
from sgate.runner.failure import config_error

MOST_LISTING_BYTES = 256 << 20
_CHUNK_BYTES = 1 << 20


def read_listing(path: Path, what: str, start: int = 0) -> bytes:
    """What a framework wrote about its tests, from `start` on. Raises `Failed` if that is too much."""
    fix = "Divide the tests among several jobs, or give their parameters short ids."
    return read_bounded(path, what, MOST_LISTING_BYTES, fix, start)


def read_bounded(path: Path, what: str, most_bytes: int, fix: str, start: int = 0) -> bytes:
    """A file's content from `start` on. Raises `Failed`, which calls it `what`, past `most_bytes`."""
    chunks: list[bytes] = []
    with open(path, "rb") as file:
        known, read = os.fstat(file.fileno()).st_size - start, 0  # a device has no size, and may have no end
        if start:
            file.seek(start)
        while max(known, read) <= most_bytes:
            if not (chunk := file.read(_CHUNK_BYTES)):
                return b"".join(chunks)
            chunks.append(chunk)
            read += len(chunk)
    raise config_error(TESTS_TAG, f"{what} has more than {most_bytes >> 20} MiB.", fix)
