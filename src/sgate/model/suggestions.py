"""Guesses at what a mistyped name was meant to be, for "Did you mean" in messages."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

MAX_LISTED = 12


def closest(word: str, known: Iterable[str], count: int = 1) -> list[str]:
    """Up to `count` of the known names that resemble `word` in any case, the nearest first."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, count, 0.65)
    return [by_lower_case[name] for name in nearest]


def suggest(word: str, known: Iterable[str], count: int = 1) -> str:
    """A sentence for an error message: the nearest names or, when none is near, those that there are."""
    names = list(dict.fromkeys(known))
    if near := closest(word, names, count):
        return f"Did you mean {' or '.join(map(repr, near))}?"
    if not names:
        return "There are none."
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return f"Choose from: {', '.join(names[:MAX_LISTED])}{more}."
