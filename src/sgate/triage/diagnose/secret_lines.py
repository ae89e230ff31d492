"""Masks the credentials that only the lines above them give away."""

from __future__ import annotations

from sgate.host.scan.patterns import compiled
from sgate.triage.masking import mask
from sgate.triage.parse.log import Log

_KEY_LINES = 200
_KEY_START = compiled(r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\\n)?\W*$")
_KEY_LINE = compiled(r"[A-Za-z0-9+/]{60}|(?:Proc-Type|DEK-Info): |^E?\W*$")
_KEY_PART = compiled(r"[A-Za-z0-9+/=]{4,}(?=(?:\\n)?\W*$)(?<!KEY)")
# gtest prints an expression, and its value on the next line.
_GTEST_VALUE = compiled(r"(  (?:Which is|Actual): )(.+)")


def masked_at(log: Log, index: int, text: str) -> str:
    """The text, which is this line or a part of it, without credentials."""
    stream = log.lines[index].stream
    near = range(index - 1, max(-1, index - _KEY_LINES), -1)
    above = [log.texts[other] for other in near if log.lines[other].stream == stream]
    if _KEY_START.search(next((line for line in above if not _KEY_LINE.search(line)), "")):
        text = _KEY_PART.sub("***", text)
    elif above and (value := _GTEST_VALUE.search(log.texts[index])):
        name = above[0].rstrip("()_\"']")
        if mask(f"{name}={value[2]}") != f"{mask(name)}={mask(value[2])}":
            text = "".join(text.partition(value[1].strip())[:2]) + " ***"
    return mask(text)
