"""Tells whether a change edits a test that is a program of its own, from what its build files say of it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from typing import Protocol

from sgate.source.trees import Tree, TreeDiff

_OF_TESTS = re.compile(r"(?i)(?:^|[/_.-])(?:g?tests?|unittests?|testsuite|specs?|t)[/_.-]|\.(?:at|exp)$")
_DOCUMENTS = (".md", ".rst")
_OF_C = re.compile(r"(?i)\.(?:c|cc|cpp|cxx|cu|f|f90|h|hpp)$")
_WORD = re.compile(r"[\w.+-]+")


class BuildFiles(Protocol):
    """The build files of one snapshot."""

    paths: Sequence[str]

    def __init__(self, tree: Tree) -> None: ...

    def about(self, test: str) -> list[str]:
        """The statements that define the test and its program."""


class ProgramEdits:
    """Compares the statements behind a test in two snapshots, and looks for its own files."""

    def __init__(self, difference: TreeDiff, reader: type[BuildFiles]) -> None:
        self._old, self._new = reader(difference.old), reader(difference.new)
        build_files = {*self._old.paths, *self._new.paths}
        self._changed = [path for path in difference.paths - build_files if not path.endswith(_DOCUMENTS)]
        text = "\n".join(map(difference.new.text, self._new.paths))
        named = set(map(_stem, _WORD.findall(text)))
        # Such as a helper or data, which any test may read.
        self._has_stray = any(_OF_TESTS.search(path) and _stem(path) not in named for path in self._changed)

    def is_edited(self, test: str) -> bool:
        statements = self._new.about(test)
        if self._has_stray or statements != self._old.about(test):
            return True
        words = set(_WORD.findall("\n".join(statements)))
        return any(_is_own(path, test, words) for path in self._changed)


def _is_own(path: str, test: str, words: set[str]) -> bool:
    """Whether a file is the test's script or source, and not of the product that it is compiled with."""
    stem, own = _stem(path), _stem(test.rpartition(":")[2])
    is_named = posixpath.basename(path) in words
    if _OF_TESTS.search(path):  # its name may be made from the test's
        return is_named or stem in own or own in stem
    if not _OF_C.search(path):
        return is_named or stem == own
    return stem == own and (is_named or posixpath.dirname(path) == posixpath.dirname(test))


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]
