"""The limits on outputs. Each becomes a variable, and Linux starts no program with too many of those."""

from __future__ import annotations

import os
from collections.abc import Mapping

LONGEST_LINE_BYTES = 100_000  # Linux allows 128 KiB for one variable
MOST_BYTES = 1 << 20  # and 2 MiB for all, with the rest of the environment and the arguments
MOST_KEYS = 10_000
LARGEST_FILE_BYTES = 4 << 20  # a step may write a key many times
FIX = "Pass large things as files, in `artifacts`."


def excess(variables: Mapping[str, str]) -> str | None:
    """A phrase that says which limit these outputs exceed together, if any."""
    if len(variables) > MOST_KEYS:
        return f"are more than the limit of {MOST_KEYS} variables"
    size = sum(len(key) + 1 + len(os.fsencode(value)) for key, value in variables.items())
    return f"take {size} bytes, over the limit of {MOST_BYTES >> 20} MiB" if size > MOST_BYTES else None
