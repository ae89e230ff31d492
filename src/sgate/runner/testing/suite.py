"""The tests that a framework collected, and their names: found from lists and waives, and masked."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sgate.protocol.testing.records import TestResult
from sgate.protocol.testing.sizes import NAME_CHARS, short_name
from sgate.runner.testing.wildcards import Wildcards

SERIAL_LOCK = "the node"  # the lock of a test beside which no other may run
ONE_SHARD = "one shard"  # the dependency key of tests that may still run in different workers
_OF_PYTEST = re.compile("::|/")
_OF_OTHERS = re.compile("[./]")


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


class Matches(NamedTuple):
    """What a sequence of names, such as a file's waives, says of the tests."""

    last: dict[str, int]  # for each test that has one, the position of the last name that matches it
    unmatched: set[str]  # the names that match no test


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

    def find(self, name: str) -> list[str]:
        return list(self.match([name]).last)

    def match(self, names: Sequence[str], or_unopened: bool = False) -> Matches:
        """Match all names at once, in a time that grows with their number plus that of the tests.

        With `or_unopened`, a name that matches no test stands for the skipped file or folder that would hold
        it. Raises `TooLarge` for wildcards that cost too much.
        """
        position = {name: at for at, name in enumerate(names)}
        inexact = {name for name in position if name not in self._tests}
        # A name may be copied from a report, in which a long one is cut.
        own = {self._public(test): test for test in self._tests if len(test) > NAME_CHARS} if inexact else {}
        inside = self._inside(set(map(_as_parent, inexact)))
        patterns = {name for name in inexact if "*" in name and _as_parent(name) not in inside}
        wildcards = Wildcards(list(self._tests), patterns)
        last: dict[str, int] = {}
        unmatched = set()
        for name in sorted(position, key=position.__getitem__, reverse=True):
            tests: list[str] | None = None
            if name not in inexact or name in own:
                tests = [own.get(name, name)]
            elif name in patterns:
                tests = wildcards.take(name)
            elif (parent := _as_parent(name)) in inside:
                tests, inside[parent] = inside[parent], []
            if tests is None and or_unopened:
                tests = self._unopened_above(name) or None
            if tests is None:
                unmatched.add(name)
            for test in tests or ():
                last.setdefault(self._public(test), position[name])
        return Matches(last, unmatched)

    def _unopened_above(self, name: str) -> list[str]:
        parents = _parents(name.removeprefix("./"), range(NAME_CHARS)) if self._unopened else ()
        return [parent for parent in parents if parent in self._unopened]

    def _inside(self, wanted: set[str]) -> dict[str, list[str]]:
        """The tests below each of the wanted names that has any."""
        lengths = set(map(len, wanted))
        inside: dict[str, list[str]] = {}
        for test in self._tests if wanted else ():
            for parent in wanted.intersection(_parents(test, lengths)):
                inside.setdefault(parent, []).append(test)
        return inside


class MaskedNames:
    """Maps each test's own name to a unique public name that is short and has no secrets, and back.

    A parameter may put a secret or a whole file in a name. Only the framework sees the own names; the queue,
    the results and the log get the public ones.
    """

    def __init__(self, tests: Iterable[str] = (), mask: Callable[[str], str] = str) -> None:
        taken = set(tests)
        self._public: dict[str, str] = {}
        # Sorted, so that shards agree in whatever order they collect.
        copies: Counter[str] = Counter()
        for test in sorted(test for test in taken if len(test) > NAME_CHARS or mask(test) != test):
            alias = plain = short_name(mask(test))
            while alias in taken:
                copies[plain] += 1
                alias = f"{plain} ({copies[plain] + 1})"
            taken.add(alias)
            self._public[test] = alias
        self._own = {alias: test for test, alias in self._public.items()}

    def public(self, test: str) -> str:
        return self._public.get(test, test)

    def public_result(self, result: TestResult) -> TestResult:
        return replace(result, test=self._public[result.test]) if result.test in self._public else result

    def own(self, name: str) -> str:
        return self._own.get(name, name)


def _as_parent(name: str) -> str:
    return name.removeprefix("./").rstrip("/")


def _parents(test: str, lengths: Container[int]) -> list[str]:
    """The names above a test: its folders, file, class or suite, and its function without parameters.

    Only those of these lengths are made, since a long name has many long ones.
    """
    plain, bracket, _ = test.partition("[")
    separators = _OF_PYTEST if "::" in plain else _OF_OTHERS
    ends = [separator.start() for separator in separators.finditer(plain)] + [len(plain)] * len(bracket)
    return [plain[:end] for end in ends if end in lengths]
