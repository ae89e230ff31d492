"""Finds the tests that a user means by a name, and those that a test may have been before it was renamed."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable, Sequence

_BOUNDARY = r"[:/.\[]"


def matching(tests: Sequence[str], patterns: Iterable[str]) -> list[str]:
    """The tests that any pattern means, in their order.

    A pattern is a whole name or, failing that, whole parts of one, a glob, or any piece of one.
    """
    found: set[str] = set()
    for pattern in patterns:
        as_parts = re.compile(rf"(?:^|{_BOUNDARY}){re.escape(pattern)}(?:$|{_BOUNDARY})")
        found.update(
            [test for test in tests if test == pattern]
            or [test for test in tests if as_parts.search(test)]
            or [test for test in tests if fnmatch.fnmatchcase(test, pattern)]
            or [test for test in tests if pattern in test]
        )
    return [test for test in tests if test in found]


def namesakes(tests: Sequence[str], missing: Iterable[str]) -> list[str]:
    """The tests with the last name of a missing one, and then those of the same file, class or suite."""
    names = [_split(test) for test in missing]
    families, last_names = {family for family, _ in names}, {last for _, last in names}
    moved = [test for test in tests if _split(test)[1] in last_names]
    return list(dict.fromkeys([*moved, *(test for test in tests if _split(test)[0] in families)]))


def _split(test: str) -> tuple[str, str]:
    name = test.partition("[")[0]
    family, _, last = name.rpartition("::" if "::" in name else ".")
    return family, last
