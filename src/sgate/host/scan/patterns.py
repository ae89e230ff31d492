"""Helpers for regular expressions: compiling on first use, and joining alternatives."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache

compiler: Callable[[str], re.Pattern[str]] = re.compile  # `sgate triage` puts one with a cache on disk here


@cache  # most logs need only a few of the catalogue's patterns, and `re` itself keeps no more than 512
def compiled(pattern: str) -> re.Pattern[str]:
    """Compile a pattern of the source or of a signature. It is kept, so it must hold no text of a log."""
    return compiler(pattern)


def any_of(*alternatives: str) -> re.Pattern[str]:
    return compiled("|".join(alternatives))
