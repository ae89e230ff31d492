"""Helpers for regular expressions: compiling on first use, and joining alternatives."""

from __future__ import annotations

import re
from functools import cache

# Most logs need only a few of the catalogue's patterns, and `re` itself keeps no more than 512.
compiled = cache(re.compile)


def any_of(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives))
