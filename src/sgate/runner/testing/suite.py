"""The tests that a framework collected, and their names: found from lists and waives, and masked."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from sgate.protocol.testing.records import TestResult

SERIAL_LOCK = "the node"  # the lock of a test beside which no other may run


@dataclass(frozen=True)
class CollectedTest:
    """One test as its framework lists it, with what constrains how it may be batched."""

    test: str
    family: str  # best run together, such as a file's tests; "" for a file that was skipped whole
    group: str = ""  # never split up, since they share a fixture; "" is no group
    skip: str | None = None  # why the framework will not run it
    dependency_keys: tuple[str, ...] = ()  # tests with a key in common depend on each other, in their order
    needs: tuple[str, ...] = ()  # earlier tests, without which in its own process it skips itself
    locks: tuple[str, ...] = ()  # tests with a lock in common never run at once


class NameIndex:
    """Finds tests by their own name, by that of a folder, file, class, suite or function, or by `*`.

    `public` masks the names that are returned. `unopened` are the files and folders that pytest skipped
    whole.
    """

    def __init__(
        self, tests: Iterable[str], public: Callable[[str], str] = str, unopened: Collection[str] = ()
    ) -> None:
        self._unopened = unopened
        self._tests = dict.fromkeys(tests)
        self._public = public
        self._inside: dict[str, list[str]] = {}

    def find(self, name: str) -> list[str]:
        return [self._public(test) for test in self._find(name)]

    def unopened_above(self, name: str) -> list[str]:
        """The file or folder that would hold the name, if pytest skipped it whole and never looked inside."""
        above = (parent for parent in _parents(name.removeprefix("./")) if parent in self._unopened)
        return [self._public(parent) for parent in above]

    def _find(self, name: str) -> list[str]:
        if name in self._tests:
            return [name]
        if not self._inside:
            for test in self._tests:
                for parent in _parents(test):
                    self._inside.setdefault(parent, []).append(test)
        if found := self._inside.get(name.removeprefix("./").rstrip("/")):
            return found
        if "*" not in name:
            return []
        # Only `*` is special. With many of them, fnmatch's pattern is quick where a plain one takes years.
        pattern = re.compile(fnmatch.translate(re.sub(r"[?[]", r"[\g<0>]", name)))
        return [test for test in self._tests if pattern.fullmatch(test)]


class MaskedNames:
    """Maps each test's own name to a unique public name without secrets, and back.

    A parameter may put a secret in a name. Only the framework sees the own names; the queue, the results and
    the log get the public ones.
    """

    def __init__(self, tests: Iterable[str] = (), mask: Callable[[str], str] = str) -> None:
        taken = set(tests)
        self._public: dict[str, str] = {}
        # Sorted, so that shards agree in whatever order they collect.
        for test in sorted(test for test in taken if mask(test) != test):
            alias, copies = mask(test), 1
            while alias in taken:
                copies += 1
                alias = f"{mask(test)} ({copies})"
            taken.add(alias)
            self._public[test] = alias
        self._own = {alias: test for test, alias in self._public.items()}

    def public(self, test: str) -> str:
        return self._public.get(test, test)

    def public_result(self, result: TestResult) -> TestResult:
        return replace(result, test=self._public[result.test]) if result.test in self._public else result

    def own(self, name: str) -> str:
        return self._own.get(name, name)


def _parents(test: str) -> Iterator[str]:
    """The names above a test: its folders, file, class or suite, and its function without parameters."""
    plain, bracket, _ = test.partition("[")
    for separator in re.finditer("::|/" if "::" in plain else "[./]", plain):
        yield plain[: separator.start()]
    if bracket:
        yield plain
