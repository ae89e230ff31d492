"""The errors in one file, collected so that they are reported together."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple, NoReturn

from sgate.model.errors import InputError

MAX_ERRORS = 100
MAX_QUOTED_CHARS = 160
_WORD_START = 12


class LineError(NamedTuple):
    """One error in a file. Lines count from 1."""

    line: int
    message: str


class InvalidFile(InputError):
    """Raised for a file that cannot be used. The message lists its errors, each with its line quoted."""

    def __init__(self, message: str, errors: tuple[LineError, ...]) -> None:
        super().__init__(message)
        self.errors = errors


class ErrorList:
    """Collects one file's errors until `raise_any` or `stop` raises them as an InvalidFile.

    It also keeps the file's lines, to quote them. It raises by itself at MAX_ERRORS.
    """

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.lines = text.split("\n")
        self._found: dict[LineError, None] = {}  # an ordered set: every cell of a matrix repeats its errors
        self._hidden_lines: set[int] = set()
        self._hidden_words: set[str] = set()
        self.bad_values: set[str] = set()  # their error is reported already, so they get no second
        self.spans: dict[str, list[tuple[int, int]]] = {}  # each scalar's first and last lines

    def span(self, value: str, line: int) -> tuple[int, int]:
        """The first and last lines of the scalar `value`, whose key is at `line`.

        For an alias, they are the lines of its anchor.
        """
        spans = self.spans.get(value, [])
        is_alias = re.search(r"(^|[:,\[-]\s*)\*[\w.-]+\s*([,\]}#]|$)", self.lines[line - 1])
        later = [span for span in spans if span[0] == line or (span[0] > line and not is_alias)]
        return (later or [span for span in spans if span[0] < line][-1:] or [(line, line)])[0]

    def add(self, line: int, message: str, near: str = "") -> None:
        """Records an error at `line` or, within a long value, at the next line that holds `near`."""
        if near:
            later = range(line, len(self.lines) + 1)
            line = next((number for number in later if near in self.lines[number - 1]), line)
        for start in self._hidden_words:  # a message may have cut the word short
            message = re.sub(rf"{re.escape(start)}[^\s']*", "...", message)
        self._found[LineError(line, message)] = None
        if len(self._found) >= MAX_ERRORS:
            self._raise()

    def hide_line(self, line: int, words: Iterable[str] = ()) -> None:
        """Keeps a line that may hold a secret, and these words of it, from being quoted in any message."""
        self._hidden_lines.add(line)
        self._hidden_words.update(word[:_WORD_START] for word in words)

    def stop(self, line: int, message: str) -> NoReturn:
        """Raises an error that makes it impossible to read on, together with those found so far."""
        self.add(line, message)
        self._raise()

    def raise_any(self) -> None:
        if self._found:
            self._raise()

    def _raise(self) -> NoReturn:
        errors = tuple(sorted(self._found, key=lambda error: error.line))
        parts = [self._describe(error) for error in errors]
        if len(errors) > 1:
            at_least = "at least " if len(errors) >= MAX_ERRORS else ""
            parts.insert(0, f"{self.path} has {at_least}{len(errors)} faults")
        raise InvalidFile("\n".join(parts), errors) from None

    def _describe(self, error: LineError) -> str:
        heading = f"{self.path}:{error.line}: {printable(error.message)}"
        quoted = "".join(self.lines[error.line - 1 : error.line]).rstrip()
        if len(quoted) > MAX_QUOTED_CHARS:
            quoted = quoted[:MAX_QUOTED_CHARS] + "..."
        return (
            f"{heading}\n{error.line:>5} | {printable(quoted)}"
            if quoted and error.line not in self._hidden_lines
            else heading
        )


def printable(text: str) -> str:
    """The text with an escape, such as `\\x1b`, for each character that cannot be printed."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
