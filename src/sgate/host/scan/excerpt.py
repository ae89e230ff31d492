"""Reads a log once, and keeps all of a small one or an excerpt of a large one.

The excerpt has the log's two ends, what the probes find, the lines at which a CI service starts or fails a
step, and the long silences, which are found by bisection.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

from sgate.host.own_files import open_own
from sgate.host.scan.blocks import WHOLE_LINES, Block, merged, numbered, row_count
from sgate.host.scan.decoding import ZIP_MAGICS, LogDecoder, UnreadableLogError, peek
from sgate.host.scan.finders import Finder
from sgate.host.scan.markup import printable
from sgate.host.scan.timestamps import Time, time_of
from sgate.host.scan.windows import Probe, WindowKeeper

_WHOLE_BLOCKS = 2
_HEAD_BYTES = 16_000
_TAIL_BYTES = 300_000
_TAIL_LINES = 5_000
_SAMPLE_BYTES = 8_000
_NEVER_IN_TEXT = bytes({*range(1, 7), *range(14, 27), *range(28, 32)})

FinderFactory = Callable[[Sequence[bytes], ExitStack], Finder]
# Keyed by a text that identifies the CI service at the start of its log.
_LANDMARKS = {
    b"##[group]": (b"##[group]Run ", b"##[error]"),
    b"##[section]": (b"##[section]Starting: ", b"##[error]"),
    b"gitlab-runner": (b"\x1b[32;1m$ ", b"Running after_script"),
    b"[Pipeline] ": (b"[Pipeline] { (", b"Failed in branch "),
}
_KEPT_OF_EACH = 20
_KEPT_BLOCKS = 3
_STAMP_BYTES = 120
_LINES_TRIED = 4


class Passage(NamedTuple):
    """Consecutive lines of a log."""

    line: int  # the number of its first line
    text: str


class Excerpt(NamedTuple):
    """The parts of a log that triage reads, in order."""

    passages: Sequence[Passage]
    member: str = ""  # its name in a zip archive
    cut_short: bool = False  # a compressed log whose end is missing or damaged
    error: str = ""  # why this member of a zip archive cannot be read; it completes "The log ..."


class _EmptyLogError(UnreadableLogError):
    pass


def read_file_excerpts(
    path: str, of_attempt: bool, probes: Sequence[Probe], make_finder: FinderFactory
) -> Iterator[Excerpt]:
    """Open a file and give what `read_excerpts` gives.

    With `of_attempt` no link is followed, since a job can put one in the place of its log at any moment.
    A user's own link is fine.
    """
    try:
        with open_own(Path(path)) if of_attempt else open(path, "rb") as file:
            yield from read_excerpts(file, probes, make_finder)
    except OSError as error:
        raise UnreadableLogError(f"cannot be read: {error.strerror or error}") from None


def read_excerpts(file: IO[bytes], probes: Sequence[Probe], make_finder: FinderFactory) -> Iterator[Excerpt]:
    """Give the excerpt of a log, or that of each log in a zip archive.

    Raises UnreadableLogError if there is no text to read.
    """
    start, file = peek(file)
    if start.startswith(ZIP_MAGICS):
        yield from _zip_excerpts(file, probes, make_finder)
        return
    with ExitStack() as resources:
        excerpt = _excerpt(LogDecoder(file, resources), probes, make_finder)
    yield excerpt


def _zip_excerpts(file: IO[bytes], probes: Sequence[Probe], make_finder: FinderFactory) -> Iterator[Excerpt]:
    from sgate.host.scan.zips import ZipLogs

    unread, has_text = [], False
    with ExitStack() as archive_resources:
        logs = ZipLogs(file, archive_resources)
        for member in logs.members:
            try:
                with ExitStack() as resources:
                    excerpt = _excerpt(logs.open(member, resources), probes, make_finder)
            except _EmptyLogError:
                continue
            except UnreadableLogError as error:
                unread.append(Excerpt([], member.filename, error=str(error)))
            else:
                has_text = True
                yield excerpt._replace(member=member.filename)
    if not has_text:
        why = f", in which {unread[0].member} {unread[0].error}" if unread else " without a log"
        raise UnreadableLogError(f"is a zip archive{why}")
    yield from unread


def _excerpt(reader: LogDecoder, probes: Sequence[Probe], make_finder: FinderFactory) -> Excerpt:
    blocks = numbered(reader.blocks())
    kept = list(itertools.islice(blocks, _WHOLE_BLOCKS + 1))
    if len(kept) > _WHOLE_BLOCKS or sum(row_count(block.data) for block in kept) > WHOLE_LINES:
        with ExitStack() as resources:
            matches = WindowKeeper(probes, lambda keywords: make_finder(keywords, resources))
            kept = _select(kept[0], itertools.chain(kept, blocks), matches)
    parts = merged(kept)
    if not any(part.data.strip(b" \t\r\n\xef\xbb\xbf") for part in parts):
        if reader.cut_short:
            raise UnreadableLogError("is damaged: it cannot be unpacked")
        raise _EmptyLogError("is empty")
    if _is_binary(parts[0].data[:_SAMPLE_BYTES]) and _is_binary(parts[-1].data[-_SAMPLE_BYTES:]):
        raise UnreadableLogError("is a binary file, not text")
    passages = [Passage(part.line, part.data.decode(errors="replace")) for part in parts]
    return Excerpt(passages, cut_short=reader.cut_short)


def _select(first: Block, blocks: Iterable[Block], matches: WindowKeeper) -> list[Block]:
    """The blocks to keep of a large log: its head, what each keeper chose, and its tail."""
    head = first.part(0, first.data.rfind(b"\n", 0, _HEAD_BYTES) + 1 or _HEAD_BYTES)
    keepers = (matches, SilenceKeeper(), LandmarkKeeper(first.data))
    last: deque[Block] = deque(maxlen=2)
    for block in blocks:
        for keeper in keepers:
            keeper.search(block)
        last.append(block)
    return [head, *(window for keeper in keepers for window in keeper.windows()), _tail(merged(last)[0])]


def _tail(block: Block) -> Block:
    size = _TAIL_BYTES
    while row_count(block.data[-size:]) > _TAIL_LINES:
        size //= 2
    start = max(0, len(block.data) - size)
    if start:
        start = block.data.find(b"\n", start, start + size // 2) + 1 or start
    return block.part(start, len(block.data))


def _is_binary(sample: bytes) -> bool:
    # Zeros alone prove nothing: a log that was truncated while open has a hole of them.
    rest = sample.replace(b"\0", b"")
    return len(rest) - len(rest.translate(None, _NEVER_IN_TEXT)) >= len(rest) / 25


class LandmarkKeeper:
    """Keeps the last few marks of a step's start and failure.

    Without them, an error in a step that passed would seem to be part of the step that failed.
    """

    def __init__(self, start: bytes) -> None:
        landmarks = [landmark for sign, marks in _LANDMARKS.items() if sign in start for landmark in marks]
        self._latest = {landmark: deque[Block](maxlen=_KEPT_OF_EACH) for landmark in landmarks}

    def search(self, block: Block) -> None:
        for landmark, latest in self._latest.items():
            starts = [len(block.data)]
            while len(starts) <= _KEPT_OF_EACH and (at := block.data.rfind(landmark, 0, starts[0])) >= 0:
                starts.insert(0, at)
            latest.extend(map(block.around, starts[:-1]))

    def windows(self) -> list[Block]:
        return [window for latest in self._latest.values() for window in latest]


class SilenceKeeper:
    """Keeps the lines around the longest pauses in a log's output, which may be hangs.

    A silence is no longer than the time that its block spans, so only the slowest blocks are searched.
    """

    def __init__(self) -> None:
        self._slowest: list[tuple[float, Block]] = []
        self._previous: tuple[Time, Block] | None = None

    def search(self, block: Block) -> None:
        time = _time_from(block.data, 0)
        if time and self._previous:
            started, previous = self._previous
            span_s = time.since(started)
            if len(self._slowest) < _KEPT_BLOCKS or span_s > self._slowest[0][0]:
                # With the next line, since the silence may lie between the two blocks.
                joined = previous._replace(data=previous.data + block.around(0).data)
                self._slowest = sorted([*self._slowest, (span_s, joined)])[-_KEPT_BLOCKS:]
        self._previous = (time, block) if time else None

    def windows(self) -> list[Block]:
        return [block.around(_longest_silence(block.data)) for _, block in self._slowest]


def _longest_silence(data: bytes) -> int:
    low, high = 0, data.rfind(b"\n", 0, -1) + 1
    while (middle := data.find(b"\n", (low + high) // 2, high - 1) + 1) > low:
        first, between, last = (_time_from(data, start) for start in (low, middle, high))
        if not (first and between and last):
            break
        low, high = (low, middle) if between.since(first) >= last.since(between) else (middle, high)
    return high


def _time_from(data: bytes, start: int) -> Time | None:
    for _ in range(_LINES_TRIED):
        if time := time_of(printable(data[start : start + _STAMP_BYTES].decode(errors="replace"))):
            return time
        start = data.find(b"\n", start) + 1
        if not start:
            break
    return None
