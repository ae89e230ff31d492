"""Opens the logs in a zip archive, within limits."""

from __future__ import annotations

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import IO, Any

from sgate.host.scan.blocks import WHOLE_LINES, row_count
from sgate.host.scan.decoding import STREAM_MAGICS, UNPACK, LogDecoder, SizeLimit, UnreadableLogError, on_disk
from sgate.host.scan.patterns import compiled

MOST_MEMBERS = 50_000
MOST_LOGS = 10_000
MOST_LINES = 5_000_000  # of a long log, only as many count as triage reads of it
_LINE_BYTES = 100  # huge lines count as many
_MOST_DIRECTORY_BYTES = 16 << 20
_TOO_MANY_MEMBERS = f"is a zip archive with more than {MOST_MEMBERS:,} files, or 16 MiB of names. {UNPACK}"
_NO_LOG = compiled(r"(?i)^__MACOSX/|(?:\.DS_Store|\.png|\.jpe?g|\.gif|\.webm|\.mp4|\.pdf)$")
_GITHUB_JOB = compiled(r"(?:-?\d+_)?([^/]+)\.txt")
GITHUB_STEP = compiled(r"(.+)/(?:\d+_[^/]+|system)\.txt")
_GROUP, _ERROR = b"##[group]", b"##[error]"
_SAMPLE_BYTES = 1 << 16


class ZipLogs:
    """The logs of a zip archive, in the order of their names. What it opens is closed with `resources`."""

    def __init__(self, file: IO[bytes], resources: ExitStack) -> None:
        self._file = file
        limit = SizeLimit(file)
        try:
            seekable: Any = _SmallReads(file if file.seekable() else on_disk(file, limit, resources))
            self._archive = resources.enter_context(zipfile.ZipFile(seekable))
        except UnreadableLogError:
            raise
        except Exception as error:  # a damaged directory raises all kinds
            raise UnreadableLogError(f"is a zip archive that cannot be read: {error}") from None
        if len(self._archive.infolist()) > MOST_MEMBERS:
            raise UnreadableLogError(_TOO_MANY_MEMBERS)
        for each in self._archive.infolist():
            each.filename = each.filename.replace("\\", "/")  # as Windows PowerShell writes them
        files = [each for each in self._archive.infolist() if _may_be_log(each)]
        # zipfile reads no more than a member declares.
        limit.check(sum(max(each.file_size, each.compress_size) for each in files))
        self.members = sorted(self._without_repeats(files), key=_natural_order)
        self._check_work(limit)

    def open(self, member: zipfile.ZipInfo, resources: ExitStack) -> LogDecoder:
        return LogDecoder(resources.enter_context(self._stream(member)), resources, self._file)

    def _stream(self, member: zipfile.ZipInfo) -> IO[bytes]:
        # zipfile bounds its memory only for these methods.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnreadableLogError(f"is packed with another method than deflate. {UNPACK}")
        if member.flag_bits & 1:
            raise UnreadableLogError(f"is encrypted. {UNPACK}")
        try:
            return self._archive.open(member)
        except Exception:  # a damaged header raises all kinds
            raise UnreadableLogError("is damaged: it cannot be unpacked") from None

    def _chunks(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        """As much of a member as is sound. The damage is reported when it is read as a log."""
        try:
            with self._stream(member) as stream:
                yield from iter(lambda: stream.read(_SAMPLE_BYTES), b"")
        except Exception:  # each decompressor has its own
            return

    def _blocks(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        """As much of a member's text as is sound, unpacked if the member is itself compressed."""
        with ExitStack() as resources, suppress(UnreadableLogError):
            yield from self.open(member, resources).blocks()

    def _without_repeats(self, files: list[zipfile.ZipInfo]) -> list[zipfile.ZipInfo]:
        """Leave out the files in which GitHub repeats a job's log, step by step."""
        steps: dict[str, list[zipfile.ZipInfo]] = {}
        for file in files:
            if step := GITHUB_STEP.fullmatch(file.filename):
                steps.setdefault(step[1], []).append(file)
        repeats: set[zipfile.ZipInfo] = set()
        for file in files:
            folder, name = os.path.split(file.filename)
            job = _GITHUB_JOB.fullmatch(name)
            own = steps.pop(os.path.join(folder, job[1]), []) if job else []
            if own and (marks := self._marks(file)):
                # A job's log may lack its end, and with that the failure.
                repeats.update(each for each in own if _ERROR in marks or _ERROR not in self._marks(each))
        return [file for file in files if file not in repeats]

    def _marks(self, member: zipfile.ZipInfo) -> set[bytes]:
        """Which of GitHub's marks a member holds; none if it is damaged."""
        size, marks, rest = 0, set[bytes](), b""
        for chunk in self._chunks(member):
            marks.update(mark for mark in (_GROUP, _ERROR) if mark in rest + chunk)
            size, rest = size + len(chunk), chunk[-len(_ERROR) :]
        return marks if size == member.file_size else set()

    def _check_work(self, limit: SizeLimit) -> None:
        """Refuse an archive that would take too long to diagnose, before any of that time is spent."""
        if len(self.members) > MOST_LOGS:
            raise UnreadableLogError(f"is a zip archive with more than {MOST_LOGS:,} logs. {UNPACK}")
        if sum(min(size, WHOLE_LINES) for size in self._sizes(limit)) <= MOST_LINES:
            return
        total = 0
        for member in self.members:
            rows = 0
            for block in self._blocks(member):
                if (rows := rows + max(row_count(block), len(block) // _LINE_BYTES)) >= WHOLE_LINES:
                    break
            if (total := total + min(rows, WHOLE_LINES)) > MOST_LINES:
                raise UnreadableLogError(f"is a zip archive with more than {MOST_LINES:,} lines. {UNPACK}")

    def _sizes(self, limit: SizeLimit) -> Iterator[int]:
        """The size of each log. One that is itself compressed declares none, so it is measured."""
        total = 0
        for member in self.members:
            is_packed = next(self._chunks(member), b"").startswith(STREAM_MAGICS)
            before = total
            for size in map(len, self._blocks(member)) if is_packed else [member.file_size]:
                limit.check(total := total + size)
            yield total - before


def _may_be_log(member: zipfile.ZipInfo) -> bool:
    is_empty = not member.file_size and not member.CRC
    return not is_empty and not _NO_LOG.search(member.filename)


def _natural_order(member: zipfile.ZipInfo) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(12), member.filename)


class _SmallReads:
    """A zip archive that refuses a huge directory, which zipfile reads at once and before any check."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def read(self, size: int = -1) -> bytes:
        if size > _MOST_DIRECTORY_BYTES:
            raise UnreadableLogError(_TOO_MANY_MEMBERS)
        return self._file.read(size)
