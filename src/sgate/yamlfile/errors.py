"""The faults of one file, collected so that they are reported together."""

from __future__ import annotations

import re
from typing import NamedTuple, NoReturn

from sgate.model.errors import InputError

MAX_FAULTS = 100
MAX_QUOTED_CHARS = 160


class LineError(NamedTuple):
    line: int
    message: str


class InvalidFile(InputError):
    def __init__(self, message: str, faults: tuple[LineError, ...]) -> None:
        super().__init__(message)
        self.faults = faults


class ErrorList:
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.lines = text.split("\n")
        self._found: dict[LineError, None] = {}  # an ordered set: every cell of a matrix repeats its faults
        self.spoiled: set[str] = set()  # values with a reported fault, not worth a second
        self.spans: dict[str, list[tuple[int, int]]] = {}  # each scalar's first and last lines

    def span(self, value: str, line: int) -> tuple[int, int]:
        """The lines that hold the value of the key at `line`: its own, or those of the anchor it names."""
        spans = self.spans.get(value, [])
        is_alias = re.search(r"(^|[:,\[-]\s*)\*[\w.-]+\s*([,\]}#]|$)", self.lines[line - 1])
        later = [span for span in spans if span[0] == line or (span[0] > line and not is_alias)]
        return (later or [span for span in spans if span[0] < line][-1:] or [(line, line)])[0]

    def add(self, line: int, message: str, near: str = "") -> None:
        """Record a fault at `line` or, within a long value, at the next line that holds `near`."""
        if near:
            later = range(line, len(self.lines) + 1)
            line = next((number for number in later if near in self.lines[number - 1]), line)
        self._found[LineError(line, message)] = None
        if len(self._found) >= MAX_FAULTS:
            self._raise()

    def withhold(self, line: int) -> None:
        """Never quote this line, which may hold a secret."""
        self.lines[line - 1] = ""

    def stop(self, line: int, message: str) -> NoReturn:
        """Report a fault that makes it impossible to read on, with those found so far."""
        self.add(line, message)
        self._raise()

    def raise_any(self) -> None:
        if self._found:
            self._raise()

    def _raise(self) -> NoReturn:
        faults = tuple(sorted(self._found, key=lambda fault: fault.line))
        parts = [self._describe(fault) for fault in faults]
        if len(faults) > 1:
            at_least = "at least " if len(faults) >= MAX_FAULTS else ""
            parts.insert(0, f"{self.path} has {at_least}{len(faults)} faults")
        raise InvalidFile("\n".join(parts), faults) from None

    def _describe(self, fault: LineError) -> str:
        heading = f"{self.path}:{fault.line}: {_printable(fault.message)}"
        quoted = "".join(self.lines[fault.line - 1 : fault.line]).rstrip()
        if len(quoted) > MAX_QUOTED_CHARS:
            quoted = quoted[:MAX_QUOTED_CHARS] + "..."
        return f"{heading}\n{fault.line:>5} | {_printable(quoted)}" if quoted else heading


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
