"""Removes what terminals, CI services and launchers add to a program's own text."""

from __future__ import annotations

import unicodedata

from sgate.host.scan.patterns import compiled

_ESCAPES = compiled(
    r"\x1b(?:\[8mha:[^\x1b\n]*\x1b\[0m"  # a Jenkins console note
    r"|\[[0-9;:?<=>]*[ -/]?[@-~]"
    r"|[\]_][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # links, titles, Buildkite's timestamps
    r"|[()][0-9A-Z]|[=>78M])"
)
_CARET_COLOURS = compiled(r"\^\[\[[\d;]*[mK]")  # as `gh run view --log` writes them
_CONTROLS = compiled("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufeff\u200b]+")
_ASCII_CONTROLS = bytes(code for code in range(128) if _CONTROLS.match(chr(code)))

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_DATED = rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]{_CLOCK}(?:Z| ?[+-]\d\d:?\d\d| UTC)?"
_NAMED_MONTH = rf"(?:[A-Z][a-z]{{2}} ){{1,2}}[ \d]?\d {_CLOCK}(?: \d{{4}})?"
_TIME = f"(?:{_DATED}|{_CLOCK}|{_NAMED_MONTH})"
STAMP = compiled(
    r"(?:[^\t]+\t[^\t]+\t(?=\d{4}-))?"  # `gh run view --log` puts the job and step first
    rf"(?:(?:{_TIME}|\[{_TIME}\]|\[ *\d+\.\d{{6}}\])(?: \d\d[OE][ +]|[ \t]|$))+"
)
RANK = compiled(
    r"(?: {0,4}(?P<label>\d{1,5}):(?: |$)"  # srun --label, ctest -V
    r"|\[(?:rank|default)(?P<torch>\d+)\]: ?"
    r"|\[\d+,(?P<mpi>\d+)\]<std(?:out|err)>: ?"
    r"|\([\w.-]+(?: [\w=]+)? pid=\d+[^)]*\) "  # Ray, vLLM
    r"|#\d+ \d+\.\d+ "  # BuildKit
    r"|[a-z][\w.-]*[_-]\d+ +\| )+"  # Docker Compose
)


def without_escapes(text: str) -> str:
    """The text without a terminal's escape sequences."""
    if "\x1b" in text:
        text = _ESCAPES.sub("", text)
    if "^" in text:
        text = _CARET_COLOURS.sub("", text)
    return text


def printable(text: str) -> str:
    """The text without escape sequences, and without control characters but tabs and line ends."""
    text = without_escapes(text)
    if text.isascii():
        return text.encode().translate(None, _ASCII_CONTROLS).decode()  # ten times as fast as the pattern
    return unicodedata.normalize("NFC", _CONTROLS.sub("", text)).replace("\xa0", " ")


def own_text(line: str) -> str:
    """A line without its timestamps and its rank's prefix."""
    end = found.end() if (found := STAMP.match(line)) else 0
    end = found.end() if (found := RANK.match(line, end)) else end
    if end and (found := STAMP.match(line, end)):
        end = found.end()
    return line[end:].rstrip()
