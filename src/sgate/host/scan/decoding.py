"""Turns a log as it is stored into blocks of UTF-8."""

from __future__ import annotations

import codecs
import importlib
import io
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any

from sgate.host.scan.patterns import compiled

BLOCK_BYTES = 1 << 20
_READ_BYTES = 1 << 16  # of a compressed log; a damaged one loses at most this much
_ZSTD_READ_BYTES = 512  # these may unpack to 16 MiB at once
_LONGEST_REST_BYTES = 1 << 16
MOST_UNPACKED_BYTES = 2 << 30
USUAL_RATIO = 100  # a file may unpack to more than that, up to this many times its size
MOST_XZ_BYTES = 256 << 20  # `xz -9` needs 65 MiB
UNPACK = "Unpack the failed job's log yourself; a plain log may have any size."
_STANDARD = {b"\x1f\x8b": "gzip", **{b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}}
_XZ_MAGIC = b"\xfd7zXZ"
ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
_ZSTD_MAGICS = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
STREAM_MAGICS = (*_STANDARD, _XZ_MAGIC, *_ZSTD_MAGICS)
_SAMPLE_BYTES = 8 << 20
_LATIN_START = compiled("[\x01-\xff]{2}")


class UnreadableLogError(Exception):
    """A log cannot be read as text. The message completes "The log ..."."""


class SizeLimit:
    """How much a packed file may unpack to."""

    def __init__(self, file: IO[bytes]) -> None:
        self._most_bytes = max(MOST_UNPACKED_BYTES, USUAL_RATIO * _size_of(file))

    def check(self, size: int) -> None:
        if size > self._most_bytes:
            raise UnreadableLogError(f"unpacks to more than {self._most_bytes / (1 << 30):.3g} GiB. {UNPACK}")

    def bounded(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        size = 0
        for chunk in chunks:
            self.check(size := size + len(chunk))
            yield chunk


class LogDecoder:
    """Reads a log as UTF-8, however it is compressed or encoded. What it opens is closed with `resources`."""

    def __init__(self, file: IO[bytes], resources: ExitStack, archive: IO[bytes] | None = None) -> None:
        """`archive` is the zip archive of which `file` is a member, if it is one."""
        self.cut_short = False
        self._resources = resources
        self._limit = SizeLimit(archive or file)
        self._stream = self._decoded(self._unpacked(self._joined(_chunks_of(file)) if archive else file))

    def blocks(self) -> Iterator[bytes]:
        """The log in blocks of about BLOCK_BYTES, each ending with a whole line unless that is huge."""
        stream = self._stream
        while block := stream.read(BLOCK_BYTES + self._rest_of_line()):
            is_whole = block.endswith(b"\n") or len(block) > BLOCK_BYTES
            yield block if is_whole else block + stream.readline(_LONGEST_REST_BYTES)

    def _rest_of_line(self) -> int:
        """How far the next block's last line goes on, where that can be seen. This saves a copy."""
        if not self._stream.seekable():
            return 0
        start = self._stream.tell()
        self._stream.seek(start + BLOCK_BYTES - 1)
        rest = self._stream.readline(1 + _LONGEST_REST_BYTES)[1:]
        self._stream.seek(start)
        return len(rest)

    def _unpacked(self, file: IO[bytes]) -> IO[bytes]:
        start, file = peek(file)
        if start.startswith(STREAM_MAGICS):
            self._refuse_early(file, start)
            start, file = peek(self._joined(self._decompressed(file, start)))
        if start.startswith((*STREAM_MAGICS, *ZIP_MAGICS)):
            raise UnreadableLogError(f"is an archive within an archive. {UNPACK}")
        return file

    def _joined(self, chunks: Iterator[bytes]) -> IO[bytes]:
        return io.BufferedReader(_Chunks(self._salvaged(chunks)))

    def _decompressed(self, file: IO[bytes], start: bytes) -> Iterator[bytes]:
        if module := next((name for magic, name in _STANDARD.items() if start.startswith(magic)), None):
            return _chunks_of(importlib.import_module(module).open(file))
        return _unxz(file) if start.startswith(_XZ_MAGIC) else self._unzstd(file)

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
            yield from self._limit.bounded(chunks)
        except UnreadableLogError:
            raise
        except Exception:  # each decompressor has its own
            self.cut_short = True

    def _unzstd(self, file: IO[bytes]) -> Iterator[bytes]:
        try:
            import zstandard
        except ImportError:
            if not shutil.which("zstd"):
                raise UnreadableLogError("is compressed with zstd, which this host lacks") from None
            copy = on_disk(file, self._limit, self._resources)
            unpack = subprocess.Popen(["zstd", "-dcq"], stdin=copy, stdout=subprocess.PIPE)
            return _output_of(self._resources.enter_context(unpack))
        return _frames_of(file, zstandard.ZstdDecompressor())

    def _decoded(self, stream: IO[bytes]) -> IO[bytes]:
        start, stream = peek(stream)
        encoding = _wide_encoding(start)
        if encoding is None:
            return stream
        texts = codecs.iterdecode(iter(lambda: stream.read(_READ_BYTES), b""), encoding, "replace")
        return io.BufferedReader(_Chunks(text.encode() for text in texts))


def on_disk(file: IO[bytes], limit: SizeLimit, resources: ExitStack) -> IO[bytes]:
    """A copy of the rest of a stream, in a temporary file."""
    import tempfile

    copy = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    copy.writelines(limit.bounded(iter(lambda: file.read(BLOCK_BYTES), b"")))
    copy.seek(0)
    return copy


def _size_of(file: IO[bytes]) -> int:
    """A file's size; 0 for a stream."""
    try:
        return os.fstat(file.fileno()).st_size
    except (OSError, AttributeError):
        return 0


def _chunks_of(stream: Any) -> Iterator[bytes]:
    return iter(lambda: stream.read1(_READ_BYTES), b"")


def _output_of(process: subprocess.Popen[bytes]) -> Iterator[bytes]:
    yield from _chunks_of(process.stdout)
    if process.wait():
        raise EOFError


def _frames_of(file: IO[bytes], zstd: Any) -> Iterator[bytes]:
    """Unpack zstd. The library's own reader takes a file that is cut short for a whole one."""
    data = b""
    while data := data or file.read(_ZSTD_READ_BYTES):
        frame = zstd.decompressobj()
        while not frame.eof:
            if not (data := data or file.read(_ZSTD_READ_BYTES)):
                raise EOFError
            yield frame.decompress(data)
            data = b""
        data = frame.unused_data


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
                    f"needs over {MOST_XZ_BYTES >> 20} MiB to unpack. {UNPACK}"
                ) from None
            data = b""
        data = stream.unused_data


def _wide_encoding(start: bytes) -> str | None:
    """The UTF-16 or UTF-32 encoding of a log that starts with these bytes, or None for UTF-8."""
    encoding = json.detect_encoding(start)
    # Without a byte order mark the library goes by NUL bytes, which also open a log that was truncated.
    if encoding.endswith(("-le", "-be")) and not _LATIN_START.match(start.decode(encoding, "replace")):
        return None
    return None if encoding.startswith("utf-8") else encoding


def peek(stream: IO[bytes]) -> tuple[bytes, IO[bytes]]:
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
