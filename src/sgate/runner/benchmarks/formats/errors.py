"""The two ways in which a benchmark's output gives no measurements."""

from __future__ import annotations

import re

CUT_OFF = "Let the command run to its end, print from one rank, and send other output to standard error."
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class BadOutput(Exception):
    """Output from which no measurement may be taken.

    `problem` is a phrase without a full stop, such as "'copy' has the value NaN". `line` counts from 1,
    and is None for a fault of the whole. `fix` is a sentence.
    """

    def __init__(self, problem: str, line: int | None = None, fix: str | None = None) -> None:
        super().__init__(f"line {line}: {problem}" if line else problem)
        self.problem, self.line, self.fix = problem, line, fix


class Unreadable(BadOutput):
    """The output is not in the format, is cut off, is past a limit, or holds no metric."""


class WrongResult(BadOutput):
    """The benchmark says itself that it failed, or that what it computed is wrong."""


def quoted(text: object) -> str:
    """Some of the output, short and plain enough for a message."""
    text = UNPRINTABLE.sub("?", " ".join(str(text)[:1000].split()))
    return f"'{text}'" if len(text) <= 160 else f"'{text[:157]}...'"
