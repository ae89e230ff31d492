"""Follows a project's CMake files on paper, to see which commands a configuration on Linux would reach.

Nothing is run. Where a condition depends on the machine, both branches are followed.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sgate.tools.scaffold.native import switches
from sgate.tools.scaffold.native.build import below, is_vendored, own_files
from sgate.tools.scaffold.native.cmake.syntax import UNKNOWN, UNSEEN, Statement, Word, evaluate, parse, truth
from sgate.tools.scaffold.project import Project

SOURCE, BINARY = "/source", "/binary"  # stand for the project's folder and the build folder
_MOST_COMMANDS = 60_000
_MOST_DEPTH = 60
_MOST_RECURSION = 2
_MOST_ITEMS = 200
_MOST_CHARACTERS = 20_000
_REFERENCE = re.compile(r"\$(ENV|CACHE)?\{([^${}]*)\}")
_GIVEN = {
    "UNIX": "1",
    "LINUX": "1",
    "CMAKE_SYSTEM_NAME": "Linux",
    "CMAKE_CTEST_COMMAND": "ctest",
    "CMAKE_INSTALL_BINDIR": "bin",
}
_UNSET = (
    "WIN32",
    "MSVC",
    "APPLE",
    "MINGW",
    "CYGWIN",
    "ANDROID",
    "EMSCRIPTEN",
    "CMAKE_CROSSCOMPILING",
    "SKBUILD",
)


class Command(NamedTuple):
    """A command that may be reached, with its variables expanded."""

    name: str
    arguments: list[str]
    is_certain: bool
    binary: str  # the build folder that it is in
    is_excluded: bool  # in a folder that is left out of `all`


@dataclass
class Reading:
    """What a configuration would do."""

    project_name: str = ""
    commands: list[Command] = field(default_factory=list)
    options: dict[str, bool | None] = field(default_factory=dict)  # with their values, if those are known
    empty_folders: list[str] = field(default_factory=list)  # that `add_subdirectory` would fail on
    has_own_targets: bool = False  # outside the projects in its subfolders
    program_folders: dict[str, str] = field(default_factory=dict)  # by target

    def named(self, *names: str) -> list[Command]:
        return [command for command in self.commands if command.name in names and command.arguments]


class CMakeFiles:
    """A project's CMake files from the folder `top` down, each parsed once."""

    def __init__(self, project: Project, top: str) -> None:
        self.project = project
        self.top = top
        # It only gathers the projects in its subfolders, so their options are its own.
        self.is_umbrella = False
        modules = reversed(own_files(project, ".", r".*\.cmake"))
        self.modules = {posixpath.basename(name).removesuffix(".cmake"): name for name in modules}
        self._parsed: dict[str, list[Statement]] = {}

    def statements(self, name: str) -> list[Statement]:
        if name not in self._parsed:
            self._parsed[name] = parse(self.project.text(name))
        return self._parsed[name]

    def read(self, defines: Mapping[str, str]) -> Reading:
        """What CMake would do with these `-D` options."""
        return _Reader(self, defines).reading


class _Place(NamedTuple):
    """Where the reader is."""

    is_certain: bool = True
    is_excluded: bool = False
    depth: int = 0
    inside: tuple[str, ...] = ()  # the files and functions that led here


class _Reader:
    """One pass through the files."""

    def __init__(self, files: CMakeFiles, defines: Mapping[str, str]) -> None:
        self.reading = Reading()
        self._files = files
        self._functions: dict[str, Statement] = {}
        self._budget = _MOST_COMMANDS
        self._cache = {**_GIVEN, **defines}
        self._cache |= {"CMAKE_SOURCE_DIR": below(SOURCE, files.top), "CMAKE_BINARY_DIR": BINARY}
        self._scopes: list[dict[str, str]] = [{}]
        self._folder(below(SOURCE, files.top), BINARY, _Place())

    def _variable(self, name: str) -> str | None:
        for scope in (*reversed(self._scopes), self._cache):
            if name in scope:
                return scope[name]
        if switches.is_for_all_tests(name, self.reading.project_name):  # it needs no `option`
            self._offer(name, False)
            return None
        return None if name in _UNSET else UNKNOWN if name.startswith(("CMAKE_", "ENV{")) else UNSEEN

    def _referred(self, reference: re.Match[str]) -> str:
        value = UNKNOWN if reference[1] else self._variable(reference[2]) or ""
        return UNKNOWN if value == UNSEEN else value

    def _expand(self, words: Sequence[Word]) -> list[Word]:
        expanded = []
        for text, is_quoted in words:
            for _ in range(3):  # as in ${${PROJECT_NAME}_TESTS}
                if "$" in text:
                    text = _REFERENCE.sub(self._referred, text)
                    text = text if len(text) < _MOST_CHARACTERS else UNKNOWN
            expanded += [Word(text, True)] if is_quoted else [Word(each) for each in text.split(";") if each]
        return expanded

    def _block(self, statements: Sequence[Statement], place: _Place) -> bool:
        """Follow the statements. Returns whether they surely end in `return`."""
        place = place._replace(depth=place.depth + 1)
        self._budget -= not statements
        for statement in statements:
            self._budget -= 1
            if self._budget < 0 or place.depth > _MOST_DEPTH:
                break
            if statement.name == "return" or (statement.name == "if" and self._if(statement, place)):
                return True
            if statement.name != "if":
                self._command(statement, [word.text for word in self._expand(statement.words)], place)
        return False

    def _if(self, statement: Statement, place: _Place) -> bool:
        branches: list[tuple[list[Word], list[Statement]]] = [(statement.words, [])]
        for inner in statement.body:
            if inner.name in ("elseif", "else"):
                branches.append((inner.words if inner.name == "elseif" else [Word("ON")], []))
            else:
                branches[-1][1].append(inner)
        before = self._scopes[-1]
        outcomes: list[dict[str, str]] = []  # the variables after each branch that may be taken
        for condition, body in branches:
            holds = evaluate(self._expand(condition), self._variable)
            if holds and not outcomes:
                return self._block(body, place)
            if holds is not False:
                self._scopes[-1] = dict(before)
                self._block(body, place._replace(is_certain=False))
                outcomes.append(self._scopes[-1])
                self._scopes[-1] = before
            if holds:
                break
        else:
            outcomes.append(dict(before))
        for name in {name for outcome in outcomes[:-1] for name in outcome} | outcomes[-1].keys():
            values = {outcome.get(name, UNKNOWN) for outcome in outcomes}
            before[name] = values.pop() if len(values) == 1 else UNKNOWN
        return False

    def _command(self, statement: Statement, arguments: list[str], place: _Place) -> None:
        name = statement.name
        binary = self._variable("CMAKE_CURRENT_BINARY_DIR") or BINARY
        if name in self._functions:
            self._call(self._functions[name], arguments, place)
            return
        self.reading.commands.append(Command(name, arguments, place.is_certain, binary, place.is_excluded))
        if name in ("add_library", "add_executable") and not self._is_in_other_project():
            self.reading.has_own_targets = True
        match [name, *arguments]:
            case ["function" | "macro", function, *_]:
                self._functions[function.lower()] = statement
            case ["foreach", variable, *items]:
                self._loop(statement.body, variable, items, place)
            case ["while", *_]:
                self._block(statement.body, place._replace(is_certain=False))
            case ["project", project, *_]:
                self._project(project, binary)
            case ["include", "CTest", *_]:
                self._option("BUILD_TESTING", "ON")
                if truth(self._variable("BUILD_TESTING") or "") is not False:
                    self._command(Statement("enable_testing", [], []), [], place)
            case ["include", file, *_]:
                self._include(file, place)
            case ["add_subdirectory" | "subdirs", folder, *rest]:
                self._subdirectory(folder, rest, binary, place)
            case ["add_executable", target, *_]:
                folders = map(self._variable, ("CMAKE_RUNTIME_OUTPUT_DIRECTORY", "EXECUTABLE_OUTPUT_PATH"))
                chosen = next((each for each in folders if each and each not in (UNKNOWN, UNSEEN)), ".")
                self.reading.program_folders[target] = below(binary, chosen)
            case _:
                self._assign(name, arguments, binary, place)

    def _assign(self, name: str, arguments: list[str], binary: str, place: _Place) -> None:
        """Follow a command that may set a variable."""
        scope = self._scopes[-1]
        match [name, *arguments]:
            case ["option", option, *rest]:
                self._option(option, rest[1] if rest[1:] else "OFF")
            case ["cmake_dependent_option", option, _, default, depends, *_]:
                words = [Word(word) for word in re.findall(r"[()]|[^\s()]+", depends.replace(";", " AND "))]
                self._option(option, default)
                scope |= {option: "OFF"} if evaluate(words, self._variable) is False else {}
            case ["set", variable, *values]:
                self._set(variable, values, place)
            case ["list", "APPEND", variable, *values]:
                earlier = next((each[variable] for each in reversed(self._scopes) if variable in each), "")
                scope[variable] = ";".join(filter(None, [earlier, *values]))
            case ["string", "TOUPPER", text, variable]:
                scope[variable] = text.upper()
            case ["get_directory_property", variable, "PARENT_DIRECTORY"]:
                scope[variable] = "" if binary == BINARY else UNKNOWN
            case ["list" | "file", _, variable, *_] | ["get_filename_component" | "unset", variable, *_]:
                scope[variable] = UNKNOWN
            case ["string", *_, variable]:
                scope[variable] = UNKNOWN

    def _option(self, name: str, default: str) -> None:
        self._cache.setdefault(name, default)
        self._offer(name, truth(self._cache[name]))

    def _offer(self, option: str, is_on: bool | None) -> None:
        """Note an option, unless it belongs to a project in a subfolder, such as a library's copy."""
        is_own = option == "BUILD_TESTING" or option.lower().startswith(self.reading.project_name.lower())
        if is_own or self._files.is_umbrella or not self._is_in_other_project():
            self.reading.options[option] = is_on

    def _is_in_other_project(self) -> bool:
        name, own = self._variable("PROJECT_NAME") or "", self.reading.project_name
        return self._variable("PROJECT_IS_TOP_LEVEL") == "False" and not name.lower().startswith(own.lower())

    def _set(self, name: str, values: list[str], place: _Place) -> None:
        if "CACHE" in values:
            value = ";".join(values[: values.index("CACHE")])
            if "FORCE" in values or "INTERNAL" in values:
                self._cache[name] = value if place.is_certain else UNKNOWN
            elif "BOOL" in values:
                self._option(name, value)
            else:
                self._cache.setdefault(name, value)
        elif values[-1:] == ["PARENT_SCOPE"]:
            self._scopes[-2:][0][name] = ";".join(values[:-1]) if place.is_certain else UNKNOWN
        else:
            self._scopes[-1][name] = ";".join(values)

    def _project(self, name: str, binary: str) -> None:
        self.reading.project_name = self.reading.project_name or name
        self._cache.setdefault("CMAKE_PROJECT_NAME", name)
        source = self._variable("CMAKE_CURRENT_SOURCE_DIR") or SOURCE
        values = {"SOURCE_DIR": source, "BINARY_DIR": binary, "IS_TOP_LEVEL": str(binary == BINARY)}
        self._scopes[-1]["PROJECT_NAME"] = name
        self._scopes[-1] |= {f"{own}_{key}": values[key] for own in ("PROJECT", name) for key in values}

    def _loop(self, body: list[Statement], variable: str, items: list[str], place: _Place) -> None:
        match items:
            case ["IN", "LISTS", *lists]:
                items = [word.text for word in self._expand([Word(f"${{{name}}}") for name in lists])]
            case ["IN", "ITEMS", *rest]:
                items = rest
            case ["IN" | "RANGE", *_]:
                items = [UNKNOWN]
        for item in items if len(items) <= _MOST_ITEMS else [UNKNOWN]:
            self._scopes[-1][variable] = item
            self._block(body, place)

    def _call(self, function: Statement, arguments: list[str], place: _Place) -> None:
        own, *names = (word.text for word in function.words)
        if place.inside.count(own) == _MOST_RECURSION:
            return
        place = place._replace(inside=(*place.inside, own))
        given = dict(zip(names, arguments, strict=False))
        given |= {"ARGN": ";".join(arguments[len(names) :]), "ARGV": ";".join(arguments)}
        given |= {f"ARGV{index}": argument for index, argument in enumerate(arguments)}
        if function.name == "macro":
            self._scopes[-1] |= given
            self._block(function.body, place)
        else:
            self._scopes.append(given)
            self._block(function.body, place)
            self._scopes.pop()

    def _own_path(self, path: str) -> str | None:
        """A path as the project names it, unless it is unknown or leads out of the project."""
        path = below(self._variable("CMAKE_CURRENT_SOURCE_DIR") or SOURCE, path)
        is_own = UNKNOWN not in path and f"{path}/".startswith(f"{SOURCE}/")
        return posixpath.relpath(path, SOURCE) if is_own else None

    def _include(self, file: str, place: _Place) -> None:
        name = self._files.modules.get(file) or self._own_path(file)
        if name and not is_vendored(name):
            outer = self._variable("CMAKE_CURRENT_LIST_DIR") or SOURCE
            self._scopes[-1]["CMAKE_CURRENT_LIST_DIR"] = posixpath.dirname(below(SOURCE, name))
            self._file(name, place)
            self._scopes[-1]["CMAKE_CURRENT_LIST_DIR"] = outer

    def _subdirectory(self, folder: str, rest: list[str], binary: str, place: _Place) -> None:
        name = self._own_path(folder)
        if not name:
            return
        if not self._files.project.has(below(name, "CMakeLists.txt")):
            self.reading.empty_folders.append(name)
        elif not is_vendored(name):
            here = self._variable("CMAKE_CURRENT_SOURCE_DIR") or SOURCE
            built = [word for word in rest if word not in ("EXCLUDE_FROM_ALL", "SYSTEM")]
            binary = below(binary, built[0] if built else posixpath.relpath(below(SOURCE, name), here))
            is_excluded = place.is_excluded or "EXCLUDE_FROM_ALL" in rest
            self._folder(below(SOURCE, name), binary, place._replace(is_excluded=is_excluded))

    def _folder(self, source: str, binary: str, place: _Place) -> None:
        folders = {"SOURCE_DIR": source, "LIST_DIR": source, "BINARY_DIR": binary}
        self._scopes.append({f"CMAKE_CURRENT_{key}": path for key, path in folders.items()})
        self._file(below(posixpath.relpath(source, SOURCE), "CMakeLists.txt"), place)
        self._scopes.pop()

    def _file(self, name: str, place: _Place) -> None:
        """Follow a file, unless the reader is in it already: files with a guard may include each other."""
        path = self._files.project.real_path(name)
        if path not in place.inside:
            self._block(self._files.statements(name), place._replace(inside=(*place.inside, path)))
