"""Finds the sets of tests that belong together, however indirectly."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from sgate.runner.testing.suite import Case


def chains(cases: Sequence[Case]) -> dict[str, list[str]]:
    """For each test that depends on another, or that another depends on: all such tests, in order."""
    return _sets(cases, lambda case: case.links)


def parts(cases: Sequence[Case]) -> dict[str, list[str]]:
    """For each test that may not be parted from some other: all such tests, in order."""
    return _sets(cases, lambda case: filter(None, (case.group, *case.links, *case.locks)))


def _sets(cases: Sequence[Case], words: Callable[[Case], Iterable[str]]) -> dict[str, list[str]]:
    leaders: dict[str, str] = {}

    def leader(name: str) -> str:
        while leaders.setdefault(name, name) != name:
            leaders[name] = leaders[leaders[name]]
            name = leaders[name]
        return name

    for case in cases:
        for other in (*case.needs, *(f"\0{word}" for word in words(case))):
            leaders[leader(other)] = leader(case.test)
    sets: dict[str, list[str]] = {}
    for case in cases:
        if case.test in leaders:
            sets.setdefault(leader(case.test), []).append(case.test)
    return {test: tests for tests in sets.values() if len(tests) > 1 for test in tests}
