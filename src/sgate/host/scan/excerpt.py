"""Reads a log once and keeps all of a small one; of a large one, its ends and what the probes find."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

from sgate.host.own_files import open_own
from sgate.host.scan.blocks import Block, merged, numbered
from sgate.host.scan.decoding import LogDecoder, UnreadableLogError
from sgate.host.scan.finders import Finder
from sgate.host.scan.landmarks import LandmarkKeeper
from sgate.host.scan.silences import SilenceKeeper
from sgate.host.scan.windows import Probe, WindowKeeper

_WHOLE_BLOCKS = 2
_WHOLE_LINES = 30_000
_HEAD_BYTES = 16_000
_TAIL_BYTES = 300_000
_TAIL_LINES = 5_000
_SAMPLE_BYTES = 8_000
_NEVER_IN_TEXT = bytes({*range(1, 7), *range(14, 27), *range(28, 32)})

FinderFactory = Callable[[Sequence[bytes], ExitStack], Finder]


class Passage(NamedTuple):
    """Consecutive lines of a log."""

    line: int  # the number of its first line
    text: str


class Excerpt(NamedTuple):
    """The parts of a log that triage reads, in order."""

    passages: Sequence[Passage]
    member: str = ""  # the file that was chosen from a zip archive
    cut_short: bool = False  # a compressed log whose end is missing or damaged


def read_file_excerpt(
    path: str, of_attempt: bool, probes: Sequence[Probe], make_finder: FinderFactory
) -> Excerpt:
    """Open a log and return its excerpt, or raise UnreadableLogError.

    With `of_attempt` no link is followed, since a job can put one in the place of its log at any moment.
    A user's own link is fine.
    """
    try:
        with open_own(Path(path)) if of_attempt else open(path, "rb") as file:
            return read_excerpt(file, probes, make_finder)
    except OSError as error:
        raise UnreadableLogError(f"cannot be read: {error.strerror or error}") from None


def read_excerpt(file: IO[bytes], probes: Sequence[Probe], make_finder: FinderFactory) -> Excerpt:
    """Read a log to its end and return its excerpt. Raises UnreadableLogError if it is empty or not text."""
    with ExitStack() as resources:
        reader = LogDecoder(file, resources)
        blocks = numbered(reader.blocks())
        kept = list(itertools.islice(blocks, _WHOLE_BLOCKS + 1))
        if len(kept) > _WHOLE_BLOCKS or sum(_row_count(block.data) for block in kept) > _WHOLE_LINES:
            matches = WindowKeeper(probes, lambda keywords: make_finder(keywords, resources))
            kept = _select(kept[0], itertools.chain(kept, blocks), matches)
    parts = merged(kept)
    if not any(part.data.strip(b" \t\r\n\xef\xbb\xbf") for part in parts):
        raise UnreadableLogError("is damaged: it cannot be unpacked" if reader.cut_short else "is empty")
    if _is_binary(parts[0].data[:_SAMPLE_BYTES]) and _is_binary(parts[-1].data[-_SAMPLE_BYTES:]):
        raise UnreadableLogError("is a binary file, not text")
    passages = [Passage(part.line, part.data.decode(errors="replace")) for part in parts]
    return Excerpt(passages, reader.member, reader.cut_short)


def _row_count(data: bytes) -> int:
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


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
    while _row_count(block.data[-size:]) > _TAIL_LINES:
        size //= 2
    start = max(0, len(block.data) - size)
    if start:
        start = block.data.find(b"\n", start, start + size // 2) + 1 or start
    return block.part(start, len(block.data))


def _is_binary(sample: bytes) -> bool:
    # Zeros alone prove nothing: a log that was truncated while open has a hole of them.
    rest = sample.replace(b"\0", b"")
    return len(rest) - len(rest.translate(None, _NEVER_IN_TEXT)) >= len(rest) / 25
