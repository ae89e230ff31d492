"""Finds where keywords first occur in a block. Every finder gives the same answer."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice

_LETTERS_ONLY = bytes(byte if bytes([byte]).islower() else ord(" ") for byte in range(256))

# From the index of each keyword that occurs to the offset of its first occurrence.
Search = Callable[[bytes], "dict[int, int]"]


class Finder:
    """Searches block after block for keywords, of which some may be dropped on the way."""

    # A search for fewer keywords is faster. One that is slow to build waits so many blocks, then ever more.
    _rebuilt_after = 0

    def __init__(self, keywords: Sequence[bytes], build: Callable[[Sequence[bytes]], Search]) -> None:
        self._keywords, self._build = keywords, build
        self._wanted = set(range(len(keywords)))
        self._indexes, self._search = sorted(self._wanted), build(keywords)
        self._blocks = 0

    def drop(self, indexes: Iterable[int]) -> None:
        self._wanted.difference_update(indexes)

    def __call__(self, block: bytes) -> dict[int, int]:
        self._blocks += 1
        if len(self._wanted) < len(self._indexes) and self._blocks > self._rebuilt_after:
            self._indexes = sorted(self._wanted)
            self._search = self._build([self._keywords[index] for index in self._indexes])
            self._rebuilt_after *= 16
        found = ((self._indexes[which], offset) for which, offset in self._search(block).items())
        return {index: offset for index, offset in found if index in self._wanted}

    def earliest(self, block: bytes, indexes: Sequence[int], most: int) -> list[list[int]]:
        """The first few offsets of each of these keywords."""
        folded = block.lower()
        return [list(islice(offsets_of(self._keywords[index], folded), most)) for index in indexes]


def offsets_of(keyword: bytes, folded: bytes, start: int = 0) -> Iterator[int]:
    while (start := folded.find(keyword, start)) >= 0:
        yield start
        start += 1


def portable_finder(keywords: Sequence[bytes], resources: ExitStack) -> Finder:
    """Return a finder that needs nothing installed: grep where there is one, else plain Python."""
    if not shutil.which("grep"):
        return Finder(keywords, plain_search)
    return Finder(keywords, lambda some: grep_search(some, resources) if some else plain_search(some))


def plain_search(keywords: Sequence[bytes]) -> Search:
    """Return a search in plain Python, for small logs and hosts without grep.

    A keyword is looked for only if each of its words occurs.
    """
    words_by_keyword = [keyword.translate(_LETTERS_ONLY).split() for keyword in keywords]
    words = {word for some in words_by_keyword for word in some}

    def find(block: bytes) -> dict[int, int]:
        folded = block.lower()
        vocabulary = b" ".join(set(folded.translate(_LETTERS_ONLY).split()))
        present = {word for word in words if word in vocabulary}
        possible = (index for index, some in enumerate(words_by_keyword) if present.issuperset(some))
        return {index: offset for index in possible if (offset := folded.find(keywords[index])) >= 0}

    return find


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
