"""Tells whether a change edits a CTest test: the commands that define it, or a file that they name."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from sgate.source.trees import Tree, TreeDiff

_TOKEN = re.compile(
    r"""\#\[(=*)\[.*?\]\1\] | \#[^\n]*
    | ( \[(=*)\[.*?\]\3\] | "(?:\\.|[^"\\])*" | [()] | (?:\\.|[^\s()"\#])+ )""",
    re.VERBOSE | re.DOTALL,
)
_VARIABLE = re.compile(r"\$\{[^}]*\}")
# What `add_executable` compiles. Headers are not among them, and Fortran is.
_COMPILED_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".f", ".f90", ".F90")


class _Command(NamedTuple):
    file: str
    name: str
    arguments: tuple[str, ...]


class CTestEdits:
    """Compares the CMake commands behind a test in two snapshots. `paths` are the changed CMake files."""

    def __init__(self, difference: TreeDiff) -> None:
        self._difference = difference
        self.paths = frozenset(filter(_is_cmake, difference.paths))
        self._parsed: dict[Tree, list[_Command]] = {}

    def is_edited(self, test: str) -> bool:
        difference = self._difference
        old, new = (self._defining(tree, test) for tree in (difference.old, difference.new))
        if old != new:
            return True
        words = {word for command in new for word in _words(command, test)}
        # A test's own program is a test too, unlike the product that it may run.
        for command in self._commands(difference.new):
            if command.name == "add_executable" and not words.isdisjoint(command.arguments[:1]):
                target, *given = command.arguments
                sources = [each for source in given for each in self._sources(command, source, test)]
                words |= {
                    posixpath.basename(each)
                    for each in sources
                    if "test" in f"{posixpath.dirname(command.file)}/{each}".lower()
                    or (target == test and len(sources) == 1)
                }
        return any(posixpath.basename(path) in words for path in difference.paths)

    def _sources(self, command: _Command, source: str, test: str) -> list[str]:
        """The files that a word among a program's sources may stand for, if it has variables."""
        if "${" not in posixpath.basename(source):
            return [source]
        if not _VARIABLE.fullmatch(source):
            words = _words(command._replace(arguments=(source,)), test)
            return [posixpath.join(posixpath.dirname(source), word) for word in words]
        values = [
            value
            for each in self._commands(self._difference.new)
            if each.file == command.file
            and (
                (each.name == "set" and each.arguments[:1] == (source[2:-1],))
                or (each.name == "list" and each.arguments[:2] == ("APPEND", source[2:-1]))
            )
            for value in each.arguments[1 + (each.name == "list") :]
        ]
        if values and not any("${" in posixpath.basename(each) for each in values):
            return values
        folder = posixpath.dirname(command.file)  # as from a glob, or a function's arguments
        changed = (path for path in self._difference.paths if path.endswith(_COMPILED_SUFFIXES))
        return [posixpath.relpath(path, folder or ".") for path in changed if "test" in path.lower()]

    def _defining(self, tree: Tree, test: str) -> list[_Command]:
        """The commands about the test, and those that set the variables which they use."""
        commands = self._commands(tree)
        about = [(each, _tests_of(each)) for each in commands]
        found = [_only(test, each, names) for each, names in about if test in names]
        if not any(each.name == "add_test" for each in found):  # it is named by a loop or a function
            found += [each for each, names in about if any(_may_be(name, test) for name in names)]
        used = {(each.file, name) for each in found for name in _VARIABLE.findall(" ".join(each.arguments))}
        settings = (each for each in commands if each.name == "set" and each.arguments)
        return found + [each for each in settings if (each.file, f"${{{each.arguments[0]}}}") in used]

    def _commands(self, tree: Tree) -> list[_Command]:
        if tree not in self._parsed:
            paths = sorted(filter(_is_cmake, tree.entries))
            self._parsed[tree] = [command for path in paths for command in _parse(path, tree.text(path))]
        return self._parsed[tree]


def _is_cmake(path: str) -> bool:
    return path.endswith(("CMakeLists.txt", ".cmake"))


def _parse(file: str, text: str) -> Iterator[_Command]:
    name, depth = "", 0
    arguments: list[str] = []
    for token in (match[2] for match in _TOKEN.finditer(text) if match[2]):
        depth = max(0, depth + (token == "(") - (token == ")"))
        if token == ")" and not depth:
            yield _Command(file, name, tuple(arguments[1:]))
        elif depth:
            arguments.append(re.sub(r'(?s)^(?:"(.*)"|\[=*\[(.*)\]=*\])$', r"\1\2", token))
        else:
            name, arguments = token.lower(), []


def _tests_of(command: _Command) -> tuple[str, ...]:
    """The names that a command is about. A project's own function is known by `test` in its name."""
    arguments = command.arguments
    if command.name == "set_tests_properties" or (command.name == "set_property" and "TEST" in arguments[:1]):
        ends = (index for index, each in enumerate(arguments) if each in ("PROPERTIES", "PROPERTY", "APPEND"))
        return arguments[command.name == "set_property" : next(ends, None)]
    if "test" not in command.name or command.name.startswith("gtest_"):
        return ()
    return arguments[1:2] if "NAME" in arguments[:1] else arguments[:1]


def _only(test: str, command: _Command, names: tuple[str, ...]) -> _Command:
    """The command without the names of other tests: one that joins a list of names is no edit of this one."""
    arguments = tuple(word for word in command.arguments if word == test or word not in names)
    return command._replace(arguments=arguments)


def _may_be(name: str, test: str) -> bool:
    return "${" in name and bool(re.fullmatch(".*".join(map(re.escape, _VARIABLE.split(name))), test))


def _words(command: _Command, test: str) -> Iterator[str]:
    """The last parts of the paths in a command. A variable in one may stand for a part of the test's name."""
    for word in re.findall(r"(?:\$\{[^}]*\}|[\w.+-])+(?![\w.+/${}-])", " ".join(command.arguments)):
        yield word
        for part in {test, *re.split(r"[\W_]", test), *test.split("_", 1)} if "${" in word else ():
            yield part.join(_VARIABLE.split(word))
