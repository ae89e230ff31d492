"""Tells whether a change edits a GoogleTest test: its body, fixture, instantiation or helpers."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from sgate.source.trees import TreeDiff

# The C++ sources and headers that may hold a GoogleTest test or its helpers.
_CPP_SUFFIXES = (
    *(".cc", ".cpp", ".cxx", ".c++", ".C", ".cu", ".hip", ".mm"),
    *(".h", ".hh", ".hpp", ".cuh", ".inc", ".inl"),
)
_USES_GTEST = re.compile(r"gtest|gmock|\btesting::|\b\w*TEST\w*\s*\(\s*\w+\s*,")
_TOKEN = re.compile(
    r"""//[^\n]* | /\*.*?\*/
    | ( \#(?:\\\r?\n|[^\n])*
      | (?:u8|[uUL])?R"([^\s(]*)\(.*?\)\2" | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
      | \d[\w.']* | \w+ | :: | \S )""",
    re.VERBOSE | re.DOTALL,
)
_SCOPE = re.compile(r'(inline )?namespace\b[\w :]*\{|extern "C" \{')
_TEST = re.compile(r"\b(?!INSTANTIATE|REGISTER)\w*TEST\w* \( (\w+) , (\w+) (?:, [^{]*)?\) \{")
_NAME = re.compile(
    r"#\s*define\s+(\w+)|(?:class|struct|union|enum(?: class)?|using) (\w+) (?:final )?[:{=]"
    r"|(\w+) (?:< [^()]*> )?:: (?:~ )?\w+ \(|(\w+) [(=\[{;]"
)


class _Declaration(NamedTuple):
    name: str
    test: tuple[str, str] | None
    text: str
    words: frozenset[str]


class GTestEdits:
    """Compares the C++ declarations that a test uses in two snapshots, token by token."""

    def __init__(self, difference: TreeDiff) -> None:
        self._difference = difference

    @property
    def paths(self) -> frozenset[str]:
        """The changed files that use GoogleTest."""
        return frozenset(self._files)

    def is_edited(self, test: str) -> bool:
        """Whether a test is edited.

        Takes `Suite.Name`, `Prefix/Suite/0.Name/1`, or CMake's `Suite.Name<Type>`.
        """
        suites, dot, rest = test.partition("<")[0].partition(".")
        # CMake may put a prefix with a dot before it, and a parameter's value after it.
        parts = [suites, *rest.split(".")] if dot else []
        return any(
            _reached(old, suite, name) != _reached(new, suite, name)
            for left, right in itertools.pairwise(parts)
            for suite, name in [(set(left.split("/")), right.partition("/")[0].strip())]
            for old, new in self._files.values()
        )

    @cached_property
    def _files(self) -> dict[str, tuple[list[_Declaration], list[_Declaration]]]:
        trees, files = (self._difference.old, self._difference.new), {}
        for path in self._difference.paths:
            if path.endswith(_CPP_SUFFIXES):
                old, new = (tree.text(path) for tree in trees)
                if _USES_GTEST.search(old + new):
                    files[path] = (list(_declarations(old)), list(_declarations(new)))
        return files


def _reached(declarations: list[_Declaration], suites: set[str], name: str) -> list[str]:
    """The test's own declarations in a file, and those of the file that they use."""
    reached = {
        each
        for each in declarations
        if (each.test[0] in suites and each.test[1] == name if each.test else _concerns(each, suites, name))
    }
    while True:
        words = {word for each in reached for word in each.words}
        more = {each for each in declarations if each.name in words and each not in reached}
        if not more:
            return sorted(each.text for each in reached)
        reached |= more


def _concerns(declaration: _Declaration, suites: set[str], name: str) -> bool:
    """Whether this is the test's fixture, or a macro that instantiates the suite or makes the test."""
    if declaration.name in suites:
        return True
    if declaration.name or declaration.text.startswith(("#", "REGISTER_")):
        return False
    return name in declaration.words or not suites.isdisjoint(declaration.words)


def _declarations(source: str) -> Iterator[_Declaration]:
    """The declarations at the top level of a file or of its namespaces."""
    tokens: list[str] = []
    depth = 0
    for token in (match[1] for match in _TOKEN.finditer(source) if match[1]):
        if token[0] == "#" and not depth:
            yield _declaration([token])
        elif tokens or token not in ("}", ";"):
            tokens.append(token)
            depth += (token in ("(", "{")) - (token in (")", "}"))
            if depth == 1 and token == "{" and _SCOPE.fullmatch(" ".join(tokens)):
                tokens, depth = [], 0
            elif depth <= 0 and token in ("}", ";"):
                yield _declaration(tokens)
                tokens, depth = [], 0
    if tokens:
        yield _declaration(tokens)


def _declaration(tokens: list[str]) -> _Declaration:
    text = " ".join(tokens)
    words = frozenset(re.findall(r"\w+", text) if text.startswith("#") else tokens)
    head = text.partition("{")[0] + "{"
    if test := _TEST.search(head):
        return _Declaration("", (test[1], test[2]), text, words)
    is_macro_call = re.match(r"[A-Z][A-Z\d_]+ \(", text)
    named = None if is_macro_call else _NAME.search(re.sub(r"^template < .*? > ", "", head))
    if text.startswith("typedef "):
        return _Declaration(tokens[-2], None, text, words)
    return _Declaration(next(filter(None, named.groups())) if named else "", None, text, words)
