"""Reads from pytest's items which tests depend on which, by the marks of the usual ordering plugins.

The runner copies this file into the job beside `pytest_plugin.py`, for any Python from 3.7. Where a plugin's
own rule for finding a test is intricate, this takes every test that the name could mean.
"""

from __future__ import annotations

import sysconfig
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

_POSITIONS = ("second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
# pytest-ordering's marks
_ORDINALS = {"first", "last", *_POSITIONS, *(f"{place}_to_last" for place in _POSITIONS)}
_WIDE_SCOPES = ("session", "package")
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class PytestDependencies:
    """The `keys` and `needs` of each test, as `CollectedTest` takes them.

    It knows pytest-order, pytest-ordering, pytest-dependency, pytest-depends and the `incremental` mark.
    """

    def __init__(self, items: dict[str, Any], config: Any) -> None:
        self._items = items
        self._position = {test: index for index, test in enumerate(items)}
        self._marks = {test: list(item.iter_markers()) for test, item in items.items()}
        self._prefix = getattr(config.option, "order_marker_prefix", None)
        self._orders_by_file = getattr(config.option, "order_scope", None) in ("module", "class")
        self._marks_all = _automarks(config)
        self._named: dict[str, list[str]] = {}
        self._scopes: dict[Any, set[str]] = {}
        self._recorded: dict[str, list[str]] = {}  # by file, the tests whose results pytest-dependency keeps
        self.keys: dict[str, set[str]] = {test: set() for test in items}  # tests that share one are linked
        self.needs: dict[str, list[str]] = {}  # earlier tests that must have run in the same process
        ordered_files = {_file(item) for test, item in items.items() if self._has_ordinal(test)}
        for test, item in items.items():
            if _file(item) in ordered_files:  # an ordinal also places a test among those that have none
                self.keys[test].add(f"order {_file(item) if self._orders_by_file else ''}")
            self._read(test, item)

    def _has_ordinal(self, test: str) -> bool:
        return any(
            mark.name in _ORDINALS
            or (mark.name in ("order", "run") and (mark.args or {"index", "order"} & set(mark.kwargs)))
            or (self._prefix and mark.name.startswith(self._prefix) and mark.name[-1].isdigit())
            for mark in self._marks[test]
        )

    def _read(self, test: str, item: Any) -> None:
        needs: list[str] = []
        for mark in self._marks[test]:
            if mark.name in ("order", "run"):
                for label in (*_names(mark, "before"), *_names(mark, "after")):
                    for other in (test, *self._find(label, item)):
                        self.keys[other].add(f"order of {self._position[test]}")
            elif mark.name == "incremental":  # the recipe in pytest's manual
                self.keys[test].add(f"steps of {item.parent.nodeid}")
            elif mark.name == "dependency":
                wide = mark.kwargs.get("scope") in _WIDE_SCOPES
                needs += (other for name in _names(mark, "depends") for other in self._find(name, item, wide))
            elif mark.name == "depends":  # pytest-depends
                needs += (other for name in _names(mark, "on") for other in self._find(name, item))
        needs += self._needs_at_run_time(item)
        position = self._position[test]
        self.needs[test] = [other for other in dict.fromkeys(needs) if self._position[other] < position]
        if self._marks_all or any(mark.name == "dependency" for mark in self._marks[test]):
            self._recorded.setdefault(_file(item), []).append(test)

    def _find(self, name: str, item: Any, wide: bool = False) -> list[str]:
        """The tests that a mark means, by a given name or an id's end.

        Unless `wide`, the item's file wins.
        """
        if not self._named:
            for test, other in self._items.items():
                marks = [mark for mark in self._marks[test] if mark.name.startswith("depend")]
                given = [own_name for mark in marks for own_name in _names(mark, "name")]
                for known_as in {*given, *_ends(other.nodeid)}:
                    self._named.setdefault(known_as, []).append(test)
                    self._named.setdefault(f"{_file(other)}\0{known_as}", []).append(test)
        near = None if wide else self._named.get(f"{_file(item)}\0{name}")
        return near or self._named.get(name, [])

    def _needs_at_run_time(self, item: Any) -> list[str]:
        """The tests that pytest-dependency's `depends()` may ask for: any earlier one in its scope."""
        if not self._recorded:
            return []
        fixtures = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
        functions = [getattr(item, "function", None), *(d.func for each in fixtures.values() for d in each)]
        cls = getattr(item, "cls", None)
        scopes = {scope for function in functions for scope in self._scopes_asked(function, cls)}
        if not scopes.isdisjoint(_WIDE_SCOPES):
            return [test for tests in self._recorded.values() for test in tests]
        return self._recorded.get(_file(item), []) if scopes else []

    def _scopes_asked(self, function: Any, cls: Any) -> set[str]:
        """The scopes in which a function, or a helper that it names, calls `depends()`."""
        # By type alone: any other question may set off a lazy import or a proxy among a module's names.
        if type(function) in (MethodType, staticmethod, classmethod):
            function = function.__func__
        while type(function) is FunctionType and "__wrapped__" in vars(function):
            function = vars(function)["__wrapped__"]
        if type(function) is not FunctionType:
            return set()
        if function.__module__ == "pytest_dependency":
            return {"module"}
        if function.__code__.co_filename.startswith(_LIBRARIES):
            return set()
        if (function, cls) not in self._scopes:
            scopes = self._scopes[function, cls] = set()
            names = function.__code__.co_names
            modules = [each for each in map(function.__globals__.get, names) if type(each) is ModuleType]
            spaces = [function.__globals__, *map(vars, (*modules, *getattr(cls, "__mro__", ())))]
            for helper in [space[name] for space in spaces for name in names if name in space]:
                scopes |= self._scopes_asked(helper, cls)
            if "pytest_dependency" in names:
                scopes.add("module")
            if scopes:
                scopes.update(each for each in function.__code__.co_consts if each in _WIDE_SCOPES)
        return self._scopes[function, cls]


def _automarks(config: Any) -> bool:
    """Whether pytest-dependency treats every test as marked."""
    try:
        return str(config.getini("automark_dependency")).lower() in ("1", "y", "yes", "t", "true", "on")
    except ValueError:  # pytest-dependency is not there
        return False


def _file(item: Any) -> str:
    return str(item.nodeid.partition("::")[0])


def _names(mark: Any, key: str) -> list[str]:
    value = mark.kwargs.get(key)
    if isinstance(value, str):
        return [value]
    return [str(each) for each in value] if isinstance(value, (list, tuple, set, frozenset)) else []


def _ends(nodeid: str) -> Iterator[str]:
    """Each way to name the test, its function, its class or its file, with any part of the path before it."""
    plain, bracket, parameters = nodeid.partition("[")
    file, *inner = plain.split("::")
    folders = file.split("/")
    paths = ["/".join(folders[start:]) for start in range(len(folders))]
    for parts in [*([path, *inner] for path in paths), *(inner[start:] for start in range(len(inner)))]:
        yield from ("::".join(parts[:end]) for end in range(1, len(parts) + 1))
        yield "::".join(parts) + bracket + parameters
