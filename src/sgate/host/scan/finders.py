"""Finds where keywords first occur in a block. Every finder gives the same answer."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack

_LETTERS_ONLY = bytes(byte if bytes([byte]).islower() else ord(" ") for byte in range(256))

# From the index of each keyword that occurs to the offset of its first occurrence.
Finder = Callable[[bytes], "dict[int, int]"]


def portable_finder(keywords: Sequence[bytes], resources: ExitStack) -> Finder:
    """Return a finder that needs nothing installed: grep where there is one, else plain Python."""
    return grep_finder(keywords, resources) if keywords and shutil.which("grep") else plain_finder(keywords)


def plain_finder(keywords: Sequence[bytes]) -> Finder:
    """Return a finder in plain Python, for small logs and hosts without grep.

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


def grep_finder(keywords: Sequence[bytes], resources: ExitStack) -> Finder:
    """Return a finder that lets grep drop the lines without a keyword, and searches only the rest."""
    try:
        listing = resources.enter_context(tempfile.NamedTemporaryFile(buffering=0))  # noqa: SIM115
        with open(listing.name, "wb") as file:
            file.write(b"\n".join(keywords))
    except OSError:  # TMPDIR is full, which must not cost the verdict
        return plain_finder(keywords)
    command = ["grep", "-a", "-b", "-i", "-F", "-f", listing.name]
    environment = {**os.environ, "LC_ALL": "C"}
    find_plainly = plain_finder(keywords)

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
