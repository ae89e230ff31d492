"""Finds a project's tests, and what pytest needs to collect the same ones as the project's own runner."""

from __future__ import annotations

import ast
import posixpath
import re
import shlex
from fnmatch import fnmatchcase
from functools import cached_property

from sgate.tools.scaffold.python.declared import Declared
from sgate.tools.scaffold.python.manifests import Table, at, lines, read_ini, read_toml, table
from sgate.tools.scaffold.python.requirements import parsed
from sgate.tools.scaffold.python.sources import Sources

_PYTEST_FILES = ("test_*.py", "*_test.py")
_OTHER_FILES = ("test*.py", "*_tests.py", "*Test.py", "*Tests.py", "Test*.py", "unittest_*.py")
_HOLDS_TESTS = re.compile(r"(?m)^[ \t]*((async\s+)?def\s+(test|runTest|load_tests)|class\s+\w*Test)")
_UNITTEST = re.compile(r"(?m)^[ \t]*class\s+\w+\(.*Test")
_PYTEST_FUNCTION = re.compile(r"(?m)^def test_")
_SCRIPT = re.compile(r"tests?/test[^/]*\.py")
_NEVER_COLLECTED = ("build", "dist", "venv")
_OTHERS_CODE = re.compile(r"(?i)_?(third.?party|3rd.?party|vendor(ed)?|extern(al)?s?|deps|subprojects)")
_BESIDE_THE_TESTS = re.compile(r"(?i)examples?|docs?|.*bench.*|scripts?|tools|samples?|demos?|contrib|misc")
_FROM_TOX = ("-m", "--ignore", "--ignore-glob", "--deselect", "--import-mode", "--ds")
_MOST_READ = 1000

# What needs each plugin: in pytest's options and settings, and in the tests' text.
_PLUGINS = {
    "pytest-asyncio": (r"asyncio[_-](mode|default)", r"mark\.asyncio\b|import pytest_asyncio"),
    "pytest-benchmark": (r"--benchmark-", r"(?s)def test\w*\([^)]*\bbenchmark\b.{0,2000}?\bbenchmark[(.]"),
    "pytest-black": (r"--black\b", None),
    "pytest-cov": (r"--(no-)?cov\b", None),
    "pytest-django": (r"(?i:DJANGO_SETTINGS_MODULE)|--ds\b|--reuse-db", r"mark\.django_db"),
    "pytest-doctestplus": (r"doctest[_-](plus|rst)", None),
    "pytest-env": (r"^env$", None),
    "pytest-flake8": (r"--flake8\b", None),
    "pytest-html": (r"--html\b", None),
    "pytest-mock": (r"mock_use_standalone", r"def \w+\([^)]*\bmocker\b[,:)]"),
    "pytest-mpi": (r"--(with|only)-mpi", None),
    "pytest-mpl": (r"--mpl\b", None),
    "pytest-mypy": (r"--mypy(?!-)", None),
    "pytest-rerunfailures": (r"--reruns\b", None),
    "pytest-ruff": (r"--ruff\b", None),
    "pytest-socket": (r"--disable-socket", None),
    "pytest-timeout": (r"--timeout\b|^timeout$", r"mark\.timeout\b"),
    "pytest-xdist": (r"^(-n\w*|--numprocesses.*|--dist(=.*)?)$", None),
    "nbval": (r"--nbval\b", None),
}


class Suite:
    """The tests that a plain run in the project's folder would collect."""

    def __init__(self, declared: Declared, sources: Sources) -> None:
        self._declared, self._sources, self._project = declared, sources, declared.project
        self._config = _pytest_config(declared)
        self.options = _words(at(self._config, "addopts"))
        self._testpaths = _words(at(self._config, "testpaths"))

    @cached_property
    def files(self) -> list[str]:
        return [path for path in self._candidates if path not in self._strays]

    @property
    def exists(self) -> bool:
        has_doctests = self._runs_doctests and any(
            ">>> " in self._project.text(each) for each in self.modules
        )
        return has_doctests or bool(self.files and (self._config or _HOLDS_TESTS.search(self.text)))

    @cached_property
    def scripts(self) -> list[str]:
        """The tests of a project that has none for pytest: programs that assert as they run."""
        paths = () if self.exists else filter(_SCRIPT.fullmatch, self._sources.paths)
        return [path for path in paths if re.search(r"(?m)^assert\b", self._project.text(path))]

    @cached_property
    def modules(self) -> list[str]:
        """The files that pytest imports."""
        paths = (path for path in self._sources.paths if self._is_searched(path) or path == "conftest.py")
        folders = {path[: end.end()] for path in self.files for end in re.finditer("^|/", path)}
        helpers = {f"{folder}{name}" for folder in folders for name in ("conftest.py", "__init__.py")}
        return [
            *self.files,
            *(path for path in paths if path in helpers or (self._runs_doctests and path != "setup.py")),
        ]

    @cached_property
    def text(self) -> str:
        conftests = [path for path in self.modules if path.endswith("conftest.py")]
        return self._project.text(*self.files[:_MOST_READ], *conftests[:_MOST_READ])

    @cached_property
    def plugins(self) -> list[str]:
        """The plugins without which pytest would refuse its settings, or fail or skip tests."""
        settings = "\n".join([*self._config, *self.options, *self._from_tox, *self.variables])
        found = [
            name
            for name, (in_settings, in_tests) in _PLUGINS.items()
            if re.search(in_settings, settings, re.MULTILINE) or (in_tests and self._uses(in_tests))
        ]
        return found + [str(each) for each in parsed(_words(at(self._config, "required_plugins")))]

    @cached_property
    def variables(self) -> dict[str, str]:
        """Django's settings, which tox or manage.py would name."""
        text = "\n".join((*self._declared.tox.variables, self._project.text("manage.py")))
        match = re.search(r"""DJANGO_SETTINGS_MODULE['"]?\s*[=,]\s*['"]?(\w[\w.]*)""", text)
        is_set = any(key.upper() == "DJANGO_SETTINGS_MODULE" for key in self._config)
        return {"DJANGO_SETTINGS_MODULE": match[1]} if match and not is_set else {}

    @cached_property
    def is_unittest(self) -> bool:
        """Whether it is written for unittest's runner, and not for pytest."""
        if self._config or "pytest" in self.text or re.search(r"py\.?test", str(self._declared.tox.commands)):
            return False
        bases = {name for each in self._classes for name in _bases(each)}
        plain = [each for each in self._classes if each.name.startswith("Test") and not _bases(each)]
        functions = [each for each in self._test_functions if not each.args.args]
        has_own = any(each.name not in ("test_suite", "test_main") for each in functions)
        has_others = has_own or any(each.name not in bases for each in plain)
        return bool(_UNITTEST.search(self.text)) and not has_others

    @property
    def unittest_command(self) -> list[str]:
        """The command for a suite that adds tests through `load_tests`, which pytest ignores; else empty."""
        if not (self.is_unittest and re.search(r"(?m)^def load_tests\(", self.text)):
            return []
        folder = posixpath.commonpath([posixpath.dirname(path) for path in self.files])
        top = folder
        while top and self._project.has(f"{top}/__init__.py"):
            top = posixpath.dirname(top)
        pattern = next(
            each for each in (*_OTHER_FILES, "*.py") if all(_is(path, each) for path in self.files)
        )
        start = ["-s", f"./{folder}", "-t", f"./{top}"] if folder else []
        return ["python", "-m", "unittest", "discover", *start, "-p", pattern]

    @cached_property
    def ignored(self) -> list[str]:
        """The files and folders that pytest would collect, but that are no tests of the project."""
        paths = {path for path in self._strays if _is(path, *self._patterns)}
        folders = {path.partition("/")[0] for path in self.files}
        return sorted(
            {path if path.partition("/")[0] in folders else path.partition("/")[0] for path in paths}
        )

    @property
    def arguments(self) -> list[str]:
        words = [*self._from_tox, *(f"--ignore={path}" for path in self.ignored)]
        if self._patterns != self._own_patterns:
            words += ["-o", f"python_files={' '.join(self._patterns)}"]
        if self.is_unittest:  # its helpers and mixins would be taken for tests
            has_mixins = any(each.name.startswith("Test") and not _bases(each) for each in self._classes)
            words += ["-o", "python_classes="] * has_mixins
            words += ["-o", "python_functions="] * bool(self._test_functions or self._imports_test_names)
        return words

    @property
    def _runs_doctests(self) -> bool:
        return "--doctest-modules" in self.options

    @property
    def _own_patterns(self) -> tuple[str, ...]:
        return tuple(_words(at(self._config, "python_files"))) or _PYTEST_FILES

    @cached_property
    def _patterns(self) -> tuple[str, ...]:
        """The project's `python_files`, and those that its other test files need."""
        missed = [path for path in self.files if not self._is_collected(path)]
        needed = {next(each for each in _OTHER_FILES if _is(path, each)) for path in missed}
        return (*self._own_patterns, *sorted(needed))

    @cached_property
    def _candidates(self) -> list[str]:
        searched = [path for path in self._sources.paths if self._is_searched(path)]
        usual = [path for path in searched if self._is_collected(path)]
        is_settled = self._config or any(path.endswith("conftest.py") for path in searched)
        if "python_files" in self._config or (is_settled and usual):
            return usual
        others = [path for path in searched if _is(path, *_OTHER_FILES) and not self._is_collected(path)]
        texts = {path: self._project.text(path) for path in others[:_MOST_READ]}
        runs = re.compile(r"\bdef (test|runTest)")
        cases = [path for path, text in texts.items() if _UNITTEST.search(text) and runs.search(text)]
        functions = [
            path for path, text in texts.items() if _PYTEST_FUNCTION.search(text) and "assert" in text
        ]
        return usual + cases or functions

    @cached_property
    def _strays(self) -> set[str]:
        """Others' tests, and scripts that only have a test's name. `testpaths` overrules this."""
        if self._testpaths:
            return set()
        submodules = re.findall(r"(?m)^[ \t]*path\s*=\s*(.*\S)", self._project.text(".gitmodules"))
        inside = tuple(f"{path}/" for path in submodules)
        tops = {path: path.partition("/")[0] for path in self._candidates}
        strays = {
            path for path, top in tops.items() if _OTHERS_CODE.fullmatch(top) or path.startswith(inside)
        }
        outside = [path for path, top in tops.items() if _BESIDE_THE_TESTS.fullmatch(top) or top == path]
        strays |= {path for path in outside if not _HOLDS_TESTS.search(self._project.text(path))}
        core = [path for path in tops if path not in strays and path not in outside]
        declared = self._declared.dependencies.packages | {"pytest"}
        usual = self._sources.foreign(self._sources.imports(core)) | declared
        beside = (path for path in outside if core and "/" in path)
        needy = {
            tops[path] for path in beside if self._sources.foreign(self._sources.imports([path])) - usual
        }
        return strays | {path for path, top in tops.items() if top in needy}

    @cached_property
    def _from_tox(self) -> list[str]:
        """The options with which tox's pytest leaves tests out, or finds them."""
        command = next((each for each in self._declared.tox.commands if re.search(r"py\.?test", each)), "")
        words = _words(re.split(r"py\.?test\S*", command, maxsplit=1)[-1])
        found = []
        for word, following in zip(words, [*words[1:], ""], strict=False):
            option, _, value = word.partition("=")
            if option in _FROM_TOX and (value := value or following) and "{" not in value:
                found += [option, value] if option == "-m" else [f"{option}={value}"]
        return found

    @cached_property
    def _classes(self) -> list[ast.ClassDef]:
        statements = (node for path in self.files for node in self._sources.statements(path))
        return [node for node in statements if isinstance(node, ast.ClassDef)]

    @cached_property
    def _test_functions(self) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
        statements = (node for path in self.files for node in self._sources.statements(path))
        functions = (node for node in statements if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
        return [node for node in functions if node.name.startswith("test")]

    @property
    def _imports_test_names(self) -> bool:
        return bool(re.search(r"(?m)^from \S+ import (.*[ (,])?test\w", self.text))

    def _uses(self, pattern: str) -> bool:
        """Whether the tests use a plugin's mark or fixture, and have no fixture of that name themselves."""
        own = re.findall(r"(?m)^def (benchmark|mocker)\(", self.text)
        return bool(re.search(pattern, self.text)) and not any(name in pattern for name in own)

    def _is_collected(self, path: str) -> bool:
        return _is(path, *self._own_patterns) or path in self._testpaths

    def _is_searched(self, path: str) -> bool:
        ignored = [word.removeprefix("--ignore=") for word in self.options + self._from_tox if "=" in word]
        skipped = _words(at(self._config, "norecursedirs")) or _NEVER_COLLECTED
        is_skipped = any(fnmatchcase(part, glob) for part in path.split("/")[:-1] for glob in skipped)
        is_inside = not self._searched_paths or _is_under(path, self._searched_paths)
        return is_inside and not is_skipped and not _is_under(path, ignored)

    @cached_property
    def _searched_paths(self) -> list[str]:
        """pytest searches everywhere if none of its `testpaths` exists."""
        exists = any(_is_under(path, self._testpaths) for path in self._project.files)
        return self._testpaths if exists else []


def _pytest_config(declared: Declared) -> Table:
    """pytest's settings, from the first file that has any, in pytest's own order."""
    project, in_pyproject = declared.project, table(declared.pyproject, "tool", "pytest")
    if name := project.first("pytest.toml", ".pytest.toml"):
        return table(read_toml(project, name), "pytest")
    if name := project.first("pytest.ini", ".pytest.ini"):
        return table(read_ini(project, name), "pytest")
    return (
        table(in_pyproject, "ini_options")
        or in_pyproject
        or table(read_ini(project, "tox.ini"), "pytest")
        or table(declared.setup_cfg, "tool:pytest")
    )


def _words(setting: object) -> list[str]:
    if not isinstance(setting, str):
        return lines(setting)
    try:
        return shlex.split(" ".join(lines(setting)))
    except ValueError:  # pytest will name the open quote
        return setting.split()


def _is(path: str, *patterns: str) -> bool:
    return any(
        fnmatchcase(f"/{path}", f"*/{each}") if "/" in each else fnmatchcase(posixpath.basename(path), each)
        for each in patterns
    )


def _is_under(path: str, globs: list[str]) -> bool:
    places = (posixpath.normpath(glob) for glob in globs)
    return any(each == "." or fnmatchcase(path, each) or fnmatchcase(path, f"{each}/*") for each in places)


def _bases(definition: ast.ClassDef) -> list[str]:
    names = (getattr(base, "id", None) or getattr(base, "attr", "") for base in definition.bases)
    return [name for name in names if name != "object"]
