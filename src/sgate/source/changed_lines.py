"""Identifies a change by hashes of the lines that it adds and removes. They outlast a rebase or a squash."""

from __future__ import annotations

import difflib
import hashlib
import os
import re
from collections import Counter

from sgate.source.git import Repository, records
from sgate.source.trees import TreeDiff

_LARGEST_TEXT = 4 << 20
_MOST_LINES_TO_ALIGN = 4000  # difflib takes quadratic time


def changed_lines(difference: TreeDiff) -> frozenset[str]:
    """The hashes of the lines that differ between two snapshots."""
    old, new = difference.old, difference.new
    hashes: set[str] = set()
    for path in difference.paths:
        if max(old.size(path), new.size(path)) > _LARGEST_TEXT:
            hashes.add(_hash(path, b""))
        else:
            hashes |= _of_file(path, old.read(path), new.read(path), path in old.entries)
    return frozenset(hashes)


def changed_between(repository: Repository, old: str, new: str, paths: frozenset[str]) -> frozenset[str]:
    """The hashes of the lines that differ between two commits, in the files named like any of `paths`."""
    names = {os.path.basename(path) for path in paths}
    rows = records(repository.git("diff-tree", "-r", "-z", "--no-renames", old, new))
    hashes: set[str] = set()
    for details, path in zip(rows[::2], rows[1::2], strict=True):
        if os.path.basename(path) in names:
            ids = details.split(" ")[2:4]
            texts = (repository.git("cat-file", "blob", blob) if blob.strip("0") else "" for blob in ids)
            before, after = map(os.fsencode, texts)
            hashes |= _of_file(path, before, after, bool(ids[0].strip("0")))
    return frozenset(hashes)


def _of_file(path: str, old: bytes, new: bytes, existed: bool) -> set[str]:
    """The hashes for one file. If no changed line has a word in it, the file counts as one line.

    A new, empty file counts as none: a shell makes it for `> FILE`.
    """
    if not existed and not new:
        return set()
    is_text = b"\0" not in old and b"\0" not in new and max(len(old), len(new)) <= _LARGEST_TEXT
    lines = _differing(old.splitlines(), new.splitlines()) if is_text else []
    significant = {b"".join(line.split()) for line in lines if re.search(rb"[\w\x80-\xff]", line)}
    return {_hash(path, line) for line in significant or {b""}}


def _differing(old: list[bytes], new: list[bytes]) -> list[bytes]:
    """The removed and added lines, each with `-` or `+` before it."""
    for _ in range(2):  # drop the common start, then the common end
        pairs = enumerate(zip(old, new, strict=False))
        same = next((index for index, (one, other) in pairs if one != other), min(len(old), len(new)))
        old, new = old[same:][::-1], new[same:][::-1]
    if max(len(old), len(new)) > _MOST_LINES_TO_ALIGN:
        removed, added = list(Counter(old) - Counter(new)), list(Counter(new) - Counter(old))
    else:
        edits = [edit for edit in difflib.SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal"]
        removed = [line for _, start, end, _, _ in edits for line in old[start:end]]
        added = [line for _, _, _, start, end in edits for line in new[start:end]]
    return [b"-" + line for line in removed] + [b"+" + line for line in added]


def _hash(path: str, line: bytes) -> str:
    """The hash of a line and its file's name. The folder is left out, since a rebase may move the file."""
    return hashlib.blake2b(os.fsencode(os.path.basename(path)) + b"\0" + line, digest_size=6).hexdigest()
