"""Turns a log as it is stored into blocks of UTF-8."""

from __future__ import annotations

import codecs
import importlib
import io
import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any

BLOCK_BYTES = 1 << 20
_READ_BYTES = 1 << 16  # of a compressed log; a damaged one loses at most this much
_LONGEST_REST_BYTES = 1 << 16
_STANDARD_COMPRESSORS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "lzma", b"BZh91AY": "bz2"}
_ZSTD_MAGICS = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
_LATIN_START = re.compile("[\x01-\xff]{2}")


class UnreadableLogError(Exception):
    """A log cannot be read as text. The message completes "The log ..."."""


class LogDecoder:
    """Reads a log as UTF-8, however it is compressed or encoded. What it opens is closed with `resources`."""

    def __init__(self, file: IO[bytes], resources: ExitStack) -> None:
        self.member = ""  # the file that was chosen from a zip archive
        self.cut_short = False
        self._resources = resources
        self._stream = self._decoded(self._unpacked(file))

    def blocks(self) -> Iterator[bytes]:
        """The log in blocks of about BLOCK_BYTES, each ending with a whole line unless that is huge."""
        while block := self._stream.read(BLOCK_BYTES):
            yield block if block.endswith(b"\n") else block + self._stream.readline(_LONGEST_REST_BYTES)

    def _unpacked(self, file: IO[bytes]) -> IO[bytes]:
        start, file = _peek(file)
        for magic, module in _STANDARD_COMPRESSORS.items():
            if start.startswith(magic):
                return self._salvaged(importlib.import_module(module).open(file))
        if start.startswith(_ZSTD_MAGICS):
            return self._salvaged(self._unzstd(file))
        if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return self._salvaged(self._unzip(file))
        return file

    def _salvaged(self, stream: Any) -> IO[bytes]:
        """Read as much of a compressed stream as is sound. A job that was killed leaves it unfinished."""

        def chunks() -> Iterator[bytes]:
            try:
                yield from iter(lambda: stream.read1(_READ_BYTES), b"")
            except Exception:  # each decompressor has its own
                self.cut_short = True

        return io.BufferedReader(_Chunks(chunks()))

    def _unzstd(self, file: IO[bytes]) -> Any:
        try:
            import zstandard
        except ImportError:
            if not shutil.which("zstd"):
                raise UnreadableLogError("is compressed with zstd, which this host lacks") from None
            unpack = subprocess.Popen(["zstd", "-dcq"], stdin=self._on_disk(file), stdout=subprocess.PIPE)
            return self._resources.enter_context(unpack).stdout
        return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)

    def _unzip(self, file: IO[bytes]) -> IO[bytes]:
        """Open the failed job's log in a zip archive.

        GitHub's archive has a log for each job, and the same text again in a folder of steps.
        """
        import zipfile

        try:
            archive = self._resources.enter_context(zipfile.ZipFile(self._on_disk(file)))
            names = sorted(entry.filename for entry in archive.infolist() if entry.file_size)
            if names:
                ranks = {name: (_failure_rank(archive.open(name)), "/" not in name) for name in names}
                self.member = max(ranks, key=ranks.__getitem__)
                return archive.open(self.member)
        except Exception as error:  # each decompressor has its own
            raise UnreadableLogError(f"is a zip archive that cannot be read: {error}") from None
        raise UnreadableLogError("is an empty zip archive")

    def _on_disk(self, file: IO[bytes]) -> IO[bytes]:
        copy = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        return copy

    def _decoded(self, stream: IO[bytes]) -> IO[bytes]:
        start, stream = _peek(stream)
        encoding = _wide_encoding(start)
        if encoding is None:
            return stream
        texts = codecs.iterdecode(iter(lambda: stream.read(_READ_BYTES), b""), encoding, "replace")
        return io.BufferedReader(_Chunks(text.encode() for text in texts))


def _failure_rank(member: IO[bytes]) -> int:
    """2 for the log of a job that failed by itself, 1 for one that was cancelled beside it, else 0."""
    rank = 0
    for line in iter(lambda: member.readline(BLOCK_BYTES), b""):
        if b"##[error]" in line:
            rank = max(rank, 1 if b"cancel" in line else 2)
    return rank


def _wide_encoding(start: bytes) -> str | None:
    """The UTF-16 or UTF-32 encoding of a log that starts with these bytes, or None for UTF-8."""
    encoding = json.detect_encoding(start)
    # Without a byte order mark the library goes by NUL bytes, which also open a log that was truncated.
    if encoding.endswith(("-le", "-be")) and not _LATIN_START.match(start.decode(encoding, "replace")):
        return None
    return None if encoding.startswith("utf-8") else encoding


def _peek(stream: IO[bytes]) -> tuple[bytes, IO[bytes]]:
    """The first bytes, and a stream that still holds them."""
    start = stream.read(512)
    if stream.seekable():
        stream.seek(-len(start), io.SEEK_CUR)
        return start, stream

    def chunks() -> Iterator[bytes]:
        yield start
        yield from iter(lambda: stream.read(BLOCK_BYTES), b"")

    return start, io.BufferedReader(_Chunks(chunks()))


class _Chunks(io.RawIOBase):
    """A readable stream over an iterator of bytes."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size] = rest[:size]
        self._rest = rest[size:]
        return size
