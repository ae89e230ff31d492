"""Finds keywords with hyperscan, on the machines that have it."""

from __future__ import annotations

import importlib
import platform
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from sgate.host.scan.finders import Finder, Search, offsets_of, plain_search, portable_finder
from sgate.triage.cache import cached

_PLAIN_SEARCH_BYTES = 5_000  # below this, loading hyperscan costs more than it saves
_GREP_BYTES = 500_000  # and below this, starting grep does


def best_finder(keywords: Sequence[bytes], resources: ExitStack) -> Finder:
    """Return a finder that uses hyperscan, or the portable one where hyperscan cannot be used."""
    database = _stored_database(keywords, only_first=True)
    return portable_finder(keywords, resources) if database is None else _HyperscanFinder(keywords, database)


def occurrences(keywords: Sequence[bytes], text: bytes) -> dict[int, list[int]]:
    """From the index of each keyword in the text to all its offsets, in order."""
    database = _stored_database(keywords, only_first=False) if len(text) >= _PLAIN_SEARCH_BYTES else None
    if database is not None:
        return _all_offsets(database, keywords, text, len(text))
    with ExitStack() as resources:
        search = plain_search(keywords) if len(text) < _GREP_BYTES else portable_finder(keywords, resources)
        firsts = search(text)
    folded = text.lower()
    return {index: list(offsets_of(keywords[index], folded, first)) for index, first in firsts.items()}


class _HyperscanFinder(Finder):
    _rebuilt_after = 128  # compiling takes as long as scanning 30 blocks, and saves a tenth of each

    def __init__(self, keywords: Sequence[bytes], database: Any) -> None:
        def build(some: Sequence[bytes]) -> Search:
            if len(some) == len(keywords):
                return _search(database, some)
            return _search(_compiled(some, only_first=True), some) if some else plain_search(some)

        super().__init__(keywords, build)

    def earliest(self, block: bytes, indexes: Sequence[int], most: int) -> list[list[int]]:
        some = [self._keywords[index] for index in indexes]
        offsets = _all_offsets(_compiled(some, only_first=False), some, block, most)
        return [offsets.get(which, []) for which in range(len(some))]


def _all_offsets(database: Any, keywords: Sequence[bytes], text: bytes, most: int) -> dict[int, list[int]]:
    found: dict[int, list[int]] = defaultdict(list)

    def on_match(index: int, _start: int, end: int, _flags: int, _context: object) -> None:
        if len(offsets := found[index]) < most:
            offsets.append(end - len(keywords[index]))

    database.scan(text, match_event_handler=on_match)
    return found


def _search(database: Any, keywords: Sequence[bytes]) -> Search:
    def search(block: bytes) -> dict[int, int]:
        found: dict[int, int] = {}

        def on_match(index: int, _start: int, end: int, _flags: int, _context: object) -> None:
            found[index] = end - len(keywords[index])

        database.scan(block, match_event_handler=on_match)
        return found

    return search


def _stored_database(keywords: Sequence[bytes], *, only_first: bool) -> Any:
    """Hyperscan's database from the cache, or None where hyperscan cannot be used."""
    try:
        hyperscan: Any = importlib.import_module("hyperscan")
    except ImportError:
        return None
    inputs = [hyperscan.__version__.encode(), platform.machine().encode(), bytes([only_first]), *keywords]
    try:
        stored = cached("hyperscan", inputs, lambda: bytes(hyperscan.dumpb(_compiled(keywords, only_first))))
        database = hyperscan.loadb(stored, hyperscan.HS_MODE_BLOCK)
        database.scratch = hyperscan.Scratch(database)
    except hyperscan.error:  # no keywords, or a shared cache that another kind of processor wrote
        return None
    return database


def _compiled(keywords: Sequence[bytes], only_first: bool) -> Any:
    import hyperscan

    flags = hyperscan.HS_FLAG_CASELESS | (hyperscan.HS_FLAG_SINGLEMATCH if only_first else 0)
    database = hyperscan.Database()
    database.compile(expressions=list(keywords), ids=list(range(len(keywords))), flags=flags, literal=True)
    return database
