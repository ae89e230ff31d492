"""Finds where keywords first occur in a block. Every finder gives the same answer."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import lru_cache
from itertools import islice
from typing import Protocol

_LETTERS_ONLY = bytes(byte if bytes([byte]).islower() else ord(" ") for byte in range(256))

# From the index of each keyword that occurs to the offset of its first occurrence.
Search = Callable[[bytes], "dict[int, int]"]


class Finder(Protocol):
    """Searches block after block for keywords, which are in lower case."""

    def __call__(self, block: bytes) -> dict[int, int]:
        """As a `Search`."""

    def drop(self, indexes: Iterable[int]) -> None:
        """Report these keywords no more."""

    def earliest(self, block: bytes, indexes: Sequence[int], most: int) -> list[list[int]]:
        """The first few offsets of each of these keywords."""


class _PortableFinder:
    def __init__(self, keywords: Sequence[bytes], resources: ExitStack) -> None:
        self._keywords, self._resources = keywords, resources
        self._look_for(list(range(len(keywords))))

    def __call__(self, block: bytes) -> dict[int, int]:
        return {self._indexes[which]: offset for which, offset in self._search(block).items()}

    def drop(self, indexes: Iterable[int]) -> None:
        if len(rest := sorted(set(self._indexes) - set(indexes))) < len(self._indexes):
            self._look_for(rest)

    def earliest(self, block: bytes, indexes: Sequence[int], most: int) -> list[list[int]]:
        folded = block.lower()
        return [list(islice(offsets_of(self._keywords[index], folded), most)) for index in indexes]

    def _look_for(self, indexes: list[int]) -> None:
        some = [self._keywords[index] for index in indexes]
        self._indexes = indexes
        self._search = (
            grep_search(some, self._resources) if some and shutil.which("grep") else plain_search(some)
        )


def offsets_of(keyword: bytes, folded: bytes, start: int = 0) -> Iterator[int]:
    while (start := folded.find(keyword, start)) >= 0:
        yield start
        start += 1


def portable_finder(keywords: Sequence[bytes], resources: ExitStack) -> Finder:
    """Return a finder that needs nothing installed: grep where there is one, else plain Python."""
    return _PortableFinder(keywords, resources)


def plain_search(keywords: Sequence[bytes]) -> Search:
    """Return a search in plain Python, for small logs and hosts without grep.

    A keyword is looked for only if each of its words occurs.
    """
    words_by_keyword, words = _words_of(tuple(keywords))

    def find(block: bytes) -> dict[int, int]:
        folded = block.lower()
        vocabulary = b" ".join(set(folded.translate(_LETTERS_ONLY).split()))
        present = {word for word in words if word in vocabulary}
        possible = (index for index, some in enumerate(words_by_keyword) if present.issuperset(some))
        return {index: offset for index in possible if (offset := folded.find(keywords[index])) >= 0}

    return find


@lru_cache(maxsize=2)  # an archive may hold thousands of small logs
def _words_of(keywords: tuple[bytes, ...]) -> tuple[list[list[bytes]], set[bytes]]:
    by_keyword = [keyword.translate(_LETTERS_ONLY).split() for keyword in keywords]
    return by_keyword, {word for some in by_keyword for word in some}


def grep_search(keywords: Sequence[bytes], resources: ExitStack) -> Search:
    """Return a search that lets grep drop the lines without a keyword, and looks only at the rest."""
    import tempfile

    try:
        listing = resources.enter_context(tempfile.NamedTemporaryFile(buffering=0))  # noqa: SIM115
        with open(listing.name, "wb") as file:
            file.write(b"\n".join(keywords))
    except OSError:  # TMPDIR is full, which must not cost the verdict
        return plain_search(keywords)
    command = ["grep", "-a", "-b", "-i", "-F", "-f", listing.name]
    environment = {**os.environ, "LC_ALL": "C"}
    find_plainly = plain_search(keywords)

    def find(block: bytes) -> dict[int, int]:
        grep = subprocess.run(command, input=block, capture_output=True, env=environment)
        if grep.returncode > 1 or grep.returncode < 0:
            return find_plainly(block)
        # Each line is "OFFSET:TEXT". The colon could complete a keyword, so check against the block.
        selected = grep.stdout
        found = {}
        for index, at in find_plainly(selected).items():
            start = selected.rfind(b"\n", 0, at) + 1
            colon = selected.index(b":", start)
            offset = int(selected[start:colon]) + at - colon - 1
            if at <= colon:
                offset = block.lower().find(keywords[index])
            if offset >= 0:
                found[index] = offset
        return found

    return find
