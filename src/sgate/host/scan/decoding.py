"""Turns a log as it is stored into blocks of UTF-8."""

from __future__ import annotations

import codecs
import importlib
import io
import json
import os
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
MOST_UNPACKED_BYTES = 2 << 30
USUAL_RATIO = 100  # a file may unpack to more than that, up to this many times its size
MOST_MEMBERS = 50_000
MOST_XZ_BYTES = 256 << 20  # `xz -9` needs 65 MiB
_MOST_DIRECTORY_BYTES = 16 << 20
_UNPACK = "Unpack the failed job's log yourself; a plain log may have any size."
_TOO_MANY_MEMBERS = f"is a zip archive with more than {MOST_MEMBERS:,} files, or 16 MiB of names. {_UNPACK}"
_STANDARD = {b"\x1f\x8b": "gzip", **{b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}}
_XZ_MAGIC = b"\xfd7zXZ"
_ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
_ZSTD_MAGICS = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
_STREAM_MAGICS = (*_STANDARD, _XZ_MAGIC, *_ZSTD_MAGICS)
_SAMPLE_BYTES = 8 << 20
_LATIN_START = re.compile("[\x01-\xff]{2}")


class UnreadableLogError(Exception):
    """A log cannot be read as text. The message completes "The log ..."."""


class LogDecoder:
    """Reads a log as UTF-8, however it is compressed or encoded. What it opens is closed with `resources`."""

    def __init__(self, file: IO[bytes], resources: ExitStack) -> None:
        self.member = ""  # the file that was chosen from a zip archive
        self.cut_short = False
        self._resources = resources
        self._most_bytes = max(MOST_UNPACKED_BYTES, USUAL_RATIO * _size_of(file))
        self._stream = self._decoded(self._unpacked(file))

    def blocks(self) -> Iterator[bytes]:
        """The log in blocks of about BLOCK_BYTES, each ending with a whole line unless that is huge."""
        while block := self._stream.read(BLOCK_BYTES):
            yield block if block.endswith(b"\n") else block + self._stream.readline(_LONGEST_REST_BYTES)

    def _unpacked(self, file: IO[bytes]) -> IO[bytes]:
        start, file = _peek(file)
        if start.startswith(_ZIP_MAGICS):
            chunks = _chunks_of(self._unzip(file))
        elif start.startswith(_STREAM_MAGICS):
            self._refuse_early(file, start)
            chunks = self._decompressed(file, start)
        else:
            return file
        start, unpacked = _peek(io.BufferedReader(_Chunks(self._salvaged(chunks))))
        if start.startswith((*_STREAM_MAGICS, *_ZIP_MAGICS)):
            raise UnreadableLogError(f"is an archive within an archive. {_UNPACK}")
        return unpacked

    def _decompressed(self, file: IO[bytes], start: bytes) -> Iterator[bytes]:
        if module := next((name for magic, name in _STANDARD.items() if start.startswith(magic)), None):
            return _chunks_of(importlib.import_module(module).open(file))
        return _unxz(file) if start.startswith(_XZ_MAGIC) else _chunks_of(self._unzstd(file))

    def _refuse_early(self, file: IO[bytes], start: bytes) -> None:
        """Measure a file for as long as it packs unusually well, which is far quicker than to scan it."""
        if file.seekable():
            first, size = file.tell(), 0
            for chunk in self._salvaged(self._decompressed(file, start)):
                if (size := size + len(chunk)) > _SAMPLE_BYTES and size < USUAL_RATIO * (file.tell() - first):
                    break
            file.seek(first)

    def _salvaged(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """As much of a compressed stream as is sound. A job that was killed leaves it unfinished."""
        try:
            yield from self._bounded(chunks)
        except UnreadableLogError:
            raise
        except Exception:  # each decompressor has its own
            self.cut_short = True

    def _bounded(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        size = 0
        for chunk in chunks:
            self._check_size(size := size + len(chunk))
            yield chunk

    def _check_size(self, size: int) -> None:
        if size > self._most_bytes:
            raise UnreadableLogError(
                f"unpacks to more than {self._most_bytes / (1 << 30):.3g} GiB. {_UNPACK}"
            )

    def _unzstd(self, file: IO[bytes]) -> Any:
        try:
            import zstandard
        except ImportError:
            if not shutil.which("zstd"):
                raise UnreadableLogError("is compressed with zstd, which this host lacks") from None
            unpack = subprocess.Popen(["zstd", "-dcq"], stdin=self._on_disk(file), stdout=subprocess.PIPE)
            return self._resources.enter_context(unpack).stdout
        return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True, closefd=False)

    def _unzip(self, file: IO[bytes]) -> IO[bytes]:
        """Open the failed job's log in a zip archive.

        GitHub's archive has a log for each job, and the same text again in a folder of steps.
        """
        import zipfile

        try:
            archive = self._resources.enter_context(zipfile.ZipFile(_SmallReads(self._on_disk(file))))
            if len(archive.infolist()) > MOST_MEMBERS:
                raise UnreadableLogError(_TOO_MANY_MEMBERS)
            entries = sorted(
                (each for each in archive.infolist() if each.file_size), key=lambda e: e.filename
            )
            # zipfile reads no more than a member declares, but bounds its memory only for these methods.
            self._check_size(sum(max(entry.file_size, entry.compress_size) for entry in entries))
            if any(
                entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries
            ):
                raise UnreadableLogError(f"is a zip archive with another method than deflate. {_UNPACK}")
            if entries:
                best = max(
                    entries, key=lambda each: (_failure_rank(archive.open(each)), "/" not in each.filename)
                )
                self.member = best.filename
                return archive.open(best)
        except UnreadableLogError:
            raise
        except Exception as error:  # each decompressor has its own
            raise UnreadableLogError(f"is a zip archive that cannot be read: {error}") from None
        raise UnreadableLogError("is an empty zip archive")

    def _on_disk(self, file: IO[bytes]) -> io.BufferedRandom:
        copy = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        copy.writelines(self._bounded(iter(lambda: file.read(BLOCK_BYTES), b"")))
        copy.seek(0)
        return copy

    def _decoded(self, stream: IO[bytes]) -> IO[bytes]:
        start, stream = _peek(stream)
        encoding = _wide_encoding(start)
        if encoding is None:
            return stream
        texts = codecs.iterdecode(iter(lambda: stream.read(_READ_BYTES), b""), encoding, "replace")
        return io.BufferedReader(_Chunks(text.encode() for text in texts))


def _size_of(file: IO[bytes]) -> int:
    """A file's size; 0 for a stream."""
    try:
        return os.fstat(file.fileno()).st_size
    except (OSError, AttributeError):
        return 0


def _chunks_of(stream: Any) -> Iterator[bytes]:
    return iter(lambda: stream.read1(_READ_BYTES), b"")


def _unxz(file: IO[bytes]) -> Iterator[bytes]:
    """Unpack xz. `lzma.open` would take as much memory as the file asks for."""
    import lzma

    data = b""
    while data := data.lstrip(b"\0") or file.read(_READ_BYTES):
        stream = lzma.LZMADecompressor(memlimit=MOST_XZ_BYTES)
        while not stream.eof:
            if stream.needs_input and not (data := data or file.read(_READ_BYTES)):
                raise EOFError
            try:
                yield stream.decompress(data, _READ_BYTES)
            except lzma.LZMAError as error:
                if "limit" not in str(error):
                    raise
                raise UnreadableLogError(
                    f"needs over {MOST_XZ_BYTES >> 20} MiB to unpack. {_UNPACK}"
                ) from None
            data = b""
        data = stream.unused_data


def _failure_rank(member: IO[bytes]) -> int:
    """2 for the log of a job that failed by itself, 1 for one that was cancelled beside it, else 0."""
    rank = 0
    while block := member.read(BLOCK_BYTES) + member.readline(_LONGEST_REST_BYTES):
        end = 0
        while (mark := block.find(b"##[error]", end)) >= 0:
            end = block.find(b"\n", mark) + 1 or len(block)
            if block.find(b"cancel", block.rfind(b"\n", 0, mark) + 1, end) < 0:
                return 2
            rank = 1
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


class _SmallReads(io.BufferedReader):
    """A zip archive that refuses a huge directory, which zipfile reads at once and before any check."""

    def __init__(self, file: io.BufferedRandom) -> None:
        super().__init__(file.raw)

    def read(self, size: int | None = -1) -> bytes:
        if size and size > _MOST_DIRECTORY_BYTES:
            raise UnreadableLogError(_TOO_MANY_MEMBERS)
        return super().read(size)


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
