"""Keeps a window of lines around each of the few places in a large log where a signature matches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sgate.host.scan.blocks import Block
from sgate.host.scan.finders import Finder
from sgate.host.scan.markup import own_text, printable
from sgate.host.scan.patterns import compiled

_LONGEST_LINE_BYTES = 1000
_MAX_WINDOWS = 60
_KEPT_AT_EACH_END = 2  # of one probe's matches
SEVERE = 70  # the precedence from which a probe is given up less readily
# A finder reports one occurrence a block. Looking for more is slow, so it is rationed.
_FIRST_SECOND_LOOKS = 150
_SECOND_LOOKS_PER_BLOCK = 0.1
_LINES_PER_LOOK = 20
# A keyword that is in block after block is ordinary output in this log, and is not searched for further.
_COMMON_BLOCKS = 8
_COMMON_BLOCKS_IF_SEVERE = 64
_REVIEWED_AFTER_BLOCKS = (16, 48, 128, 384, 1024)


class Probe(NamedTuple):
    """What to look for: a line with the keyword that matches one of the patterns."""

    keyword: str
    patterns: Sequence[str]
    precedence: int


class WindowKeeper:
    """Searches block after block for the probes, and keeps the first and last matches of each."""

    def __init__(self, probes: Sequence[Probe], make_finder: Callable[[list[bytes]], Finder]) -> None:
        self._probes = probes
        self._find = make_finder([probe.keyword.encode() for probe in probes])
        self._blocks = 0
        self._blocks_by_keyword: Counter[str] = Counter()
        self._looks_left: float = _FIRST_SECOND_LOOKS
        self._kept: dict[tuple[int, str], list[Block]] = {}

    def search(self, block: Block) -> None:
        self._blocks += 1
        self._looks_left += _SECOND_LOOKS_PER_BLOCK
        missed = []
        for index, position in sorted(self._find(block.data).items()):
            probe = self._probes[index]
            self._blocks_by_keyword[probe.keyword] += 1
            if not self._keep(probe, block, position):
                missed.append(index)
        self._look_again(block, missed)
        if self._blocks in _REVIEWED_AFTER_BLOCKS:
            self._find.drop(index for index, probe in enumerate(self._probes) if self._is_common(probe))

    def windows(self) -> list[Block]:
        """The blocks to keep. Each probe gets one before any gets a second, the highest precedence first."""
        ranked = sorted(
            (turn, -precedence, window)
            for (precedence, _), kept in self._kept.items()
            for turn, window in enumerate([kept[0], *reversed(kept[1:])])
        )
        return list(dict.fromkeys(window for *_, window in ranked))[:_MAX_WINDOWS]

    def _is_common(self, probe: Probe) -> bool:
        most = _COMMON_BLOCKS_IF_SEVERE if probe.precedence >= SEVERE else _COMMON_BLOCKS
        return self._blocks_by_keyword[probe.keyword] > max(most, self._blocks / 20)

    def _keep(self, probe: Probe, block: Block, position: int) -> bool:
        if not _matches(probe, block.data, position):
            return False
        kept = self._kept.setdefault((probe.precedence, probe.keyword), [])
        kept.append(block.around(position))
        del kept[_KEPT_AT_EACH_END:-_KEPT_AT_EACH_END]
        return True

    def _look_again(self, block: Block, missed: list[int]) -> None:
        """Try further occurrences of keywords whose first did not match.

        The highest precedence goes first, and only while the keyword is new to the log.
        """
        probes, seen = self._probes, self._blocks_by_keyword
        new = [index for index in missed if seen[probes[index].keyword] <= _COMMON_BLOCKS / 2]
        chosen = sorted(new, key=lambda index: -probes[index].precedence)[: int(self._looks_left)]
        if not chosen:
            return
        self._looks_left -= len(chosen)
        for index, positions in zip(chosen, self._find.earliest(block.data, chosen, 1 + _LINES_PER_LOOK)):
            for position in positions[1:]:
                if self._keep(probes[index], block, position):
                    break


def _matches(probe: Probe, data: bytes, position: int) -> bool:
    start, end = max(0, position - _LONGEST_LINE_BYTES), position + _LONGEST_LINE_BYTES
    for line_end in b"\n\r":
        start = data.rfind(line_end, start, position) + 1 or start
        end = found if (found := data.find(line_end, position, end)) >= 0 else end
    line = data[start:end]
    text = own_text(printable(line.decode(errors="replace")))
    # The reader may yet find that a leading "[name] " is a step or a parallel branch.
    texts = [text, own_text(text.partition("] ")[2])] if text.startswith("[") else [text]
    if text.startswith(" "):  # or that the space belongs to the timestamp
        texts.append(own_text(text[1:]))
    return any(compiled(pattern).search(text) for pattern in probe.patterns for text in texts)
