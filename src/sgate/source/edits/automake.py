"""Finds the statements of Automake's files that define a test."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sgate.source.trees import Tree

_STATEMENT = re.compile(r"(?m)^(?P<head>[^\s:=][^\n:=]*?) *(?P<sign>[+:?]?=|::?)(?P<rest>.*(?:\n\t.*)*)")
_OF_THE_HARNESS = re.compile(r"\w*(?:TESTS_ENVIRONMENT|LOG_COMPILER|LOG_DRIVER|LOG_(?:DRIVER_)?FLAGS)")
_VARIABLE = re.compile(r"\$[({](\w+)")
_HOOKS = ("check-local", "check-DEJAGNU")


class _Statement(NamedTuple):
    """An assignment, or a rule with its recipe."""

    file: str
    heads: tuple[str, ...]  # the variable, or the targets
    words: tuple[str, ...]


class AutomakeFiles:
    """The statements of a snapshot's `Makefile.am` files and the fragments that they include."""

    def __init__(self, tree: Tree) -> None:
        self.paths: Sequence[str] = sorted(path for path in tree.entries if path.endswith((".am", ".mk")))
        self._statements = [each for path in self.paths for each in _parse(path, tree.text(path))]

    def about(self, test: str) -> list[str]:
        """The lists that hold the test, its own variables and rules, and its folder's harness."""
        name = posixpath.basename(test)
        canonical = re.sub(r"[^\w@]", "_", name)
        own = re.compile(rf"(?:.*[/_])?(?:{canonical}_[A-Z]+|{re.escape(name.partition('.')[0])}(?:\.\w+)?)")
        lists = [each for each in self._statements if name in map(_file_name, each.words)]
        found = [each for each in self._statements if any(map(own.fullmatch, each.heads))]
        files = {each.file for each in (*lists, *found)}
        near = [each for each in self._statements if each.file in files or not files]
        found += [each for each in near if _OF_THE_HARNESS.fullmatch(each.heads[0]) and name not in _HOOKS]
        for statement in found:  # grows meanwhile
            used = set(_VARIABLE.findall(" ".join(statement.words)))
            used.update(statement.words if name in _HOOKS else ())  # a hook may only name other rules
            found += [each for each in near if not used.isdisjoint(each.heads) and each not in found]
        # A name that joins a list is no edit of the others in it.
        memberships = sorted({" ".join((each.file, *each.heads)) for each in lists})
        return memberships + [" ".join(each.heads + each.words) for each in found]


def _file_name(word: str) -> str:
    return posixpath.basename(word.removesuffix("$(EXEEXT)"))


def _parse(file: str, text: str) -> Iterator[_Statement]:
    joined = re.sub(r"(?m)^#.*\n", "", re.sub(r"\\\r?\n", " ", text))
    for match in _STATEMENT.finditer(joined):
        heads = tuple(word.removesuffix("$(EXEEXT)") for word in match["head"].split())
        yield _Statement(file, heads, tuple(match["rest"].split()))
