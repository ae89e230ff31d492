"""Finds keywords with hyperscan, on the machines that have it."""

from __future__ import annotations

import importlib
import operator
import platform
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from sgate.host.scan.finders import Finder, offsets_of, plain_search, portable_finder
from sgate.triage.cache import cached

_PLAIN_SEARCH_BYTES = 5_000  # below this, loading hyperscan costs more than it saves
_GREP_BYTES = 500_000  # and below this, starting grep does
_SHORTEST_STEM = 10
_AFTER_SPACE = 3
_MOST_STEMS_A_BLOCK = 5_000
_BLOCKS_WITHOUT_STEMS = 64
_NARROWED_AFTER_BLOCKS = 200  # compiling takes as long as scanning 30 blocks, and saves a tenth of each


def best_finder(keywords: Sequence[bytes], resources: ExitStack) -> Finder:
    """Return a finder that uses hyperscan, or the portable one where hyperscan cannot be used."""
    stems = list(map(_stem, keywords))
    database = _stored("stems", stems, once=list(map(operator.eq, stems, keywords)))
    if database is None:
        return portable_finder(keywords, resources)
    return _HyperscanFinder(keywords, stems, database)


def occurrences(keywords: Sequence[bytes], text: bytes) -> dict[int, list[int]]:
    """From the index of each keyword in the text to all its offsets, in order."""
    database = (
        _stored("keywords", keywords, once=[False] * len(keywords))
        if len(text) >= _PLAIN_SEARCH_BYTES
        else None
    )
    if database is not None:
        return _offsets(database, keywords, text, len(text))
    with ExitStack() as resources:
        search = plain_search(keywords) if len(text) < _GREP_BYTES else portable_finder(keywords, resources)
        firsts = search(text)
    folded = text.lower()
    return {index: list(offsets_of(keywords[index], folded, first)) for index, first in firsts.items()}


def _stem(keyword: bytes) -> bytes:
    """A long keyword up to the third letter of its last word.

    Hyperscan sieves text by the last bytes of what it looks for. If most of those have a space in the same
    place, far less gets through, and the scan takes a third less time.
    """
    end = keyword.rfind(b" ", 0, -_AFTER_SPACE) + 1 + _AFTER_SPACE
    return keyword[:end] if end >= _SHORTEST_STEM else keyword


class _HyperscanFinder:
    """Looks for the keywords' stems, and checks each that it finds. Where they abound, it does without."""

    def __init__(self, keywords: Sequence[bytes], stems: Sequence[bytes], database: Any) -> None:
        self._keywords, self._stems, self._of_stems = keywords, stems, database
        self._dropped: set[int] = set()
        self._blocks = self._blocks_without_stems = 0
        self._has_met_many_stems = False

    def __call__(self, block: bytes) -> dict[int, int]:
        self._blocks += 1
        if self._blocks == _NARROWED_AFTER_BLOCKS and 0 < len(self._dropped) < len(self._stems):
            once = list(map(operator.eq, self._stems, self._keywords))
            self._of_stems = _compiled(self._stems, once, without=self._dropped)
            if self._has_met_many_stems:
                self._of_keywords = _compiled(self._keywords, [True] * len(once), without=self._dropped)
        if self._blocks_without_stems and self._of_keywords is not None:
            self._blocks_without_stems -= 1
            firsts = _offsets(self._of_keywords, self._keywords, block, 1)
            return {index: offsets[0] for index, offsets in firsts.items() if index not in self._dropped}
        found: dict[int, int] = {}
        ends: list[tuple[int, int]] = []
        self._of_stems.scan(block, match_event_handler=lambda index, _, end, *__: ends.append((index, end)))
        for index, end in ends:
            if index not in found and index not in self._dropped:
                keyword, start = self._keywords[index], end - len(self._stems[index])
                if block[start : start + len(keyword)].lower() == keyword:
                    found[index] = start
        if len(ends) > _MOST_STEMS_A_BLOCK:
            self._blocks_without_stems, self._has_met_many_stems = _BLOCKS_WITHOUT_STEMS, True
        return found

    def drop(self, indexes: Iterable[int]) -> None:
        self._dropped.update(indexes)

    def earliest(self, block: bytes, indexes: Sequence[int], most: int) -> list[list[int]]:
        some = [self._keywords[index] for index in indexes]
        offsets = _offsets(_compiled(some, once=[False] * len(some)), some, block, most)
        return [offsets.get(which, []) for which in range(len(some))]

    @cached_property
    def _of_keywords(self) -> Any:
        return _stored("probes", self._keywords, once=[True] * len(self._keywords))


def _offsets(database: Any, keywords: Sequence[bytes], text: bytes, most: int) -> dict[int, list[int]]:
    found: dict[int, list[int]] = defaultdict(list)

    def on_match(index: int, _start: int, end: int, _flags: int, _context: object) -> None:
        if len(offsets := found[index]) < most:
            offsets.append(end - len(keywords[index]))

    database.scan(text, match_event_handler=on_match)
    return found


def _stored(name: str, texts: Sequence[bytes], once: Sequence[bool]) -> Any:
    """What `_compiled` gives, from the cache; or None where hyperscan cannot be used."""
    try:
        hyperscan: Any = importlib.import_module("hyperscan")
    except ImportError:
        return None
    inputs = [hyperscan.__version__.encode(), platform.machine().encode(), bytes(once), *texts]
    try:
        stored = cached(f"hyperscan-{name}", inputs, lambda: bytes(hyperscan.dumpb(_compiled(texts, once))))
        database = hyperscan.loadb(stored, hyperscan.HS_MODE_BLOCK)
        database.scratch = hyperscan.Scratch(database)
    except hyperscan.error:  # no keywords, or a shared cache that another kind of processor wrote
        return None
    return database


def _compiled(texts: Sequence[bytes], once: Sequence[bool], without: Container[int] = ()) -> Any:
    """Hyperscan's database of these texts. `once` says of each whether only its first offset is wanted."""
    import hyperscan

    ids = [index for index in range(len(texts)) if index not in without]
    flags = [hyperscan.HS_FLAG_CASELESS | hyperscan.HS_FLAG_SINGLEMATCH * once[index] for index in ids]
    database = hyperscan.Database()
    database.compile(expressions=[texts[index] for index in ids], ids=ids, flags=flags, literal=True)
    return database
