"""Masks secrets in the names of tests, where a parameter may put one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from sgate.protocol.testing.records import TestResult


class MaskedNames:
    """Maps each test's own name to a unique public name without secrets, and back.

    Only the framework sees the own names. The queue, the results and the log get the public ones.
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
