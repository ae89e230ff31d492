"""Cuts texts to the sizes and characters that a forge accepts."""

from __future__ import annotations

import re

COMMENT_LIMIT = 65_000  # characters; GitHub takes 65,536
_DESCRIPTION_LIMIT = 140
_CUT = "\n\n*Cut here: the forge takes no more.*"
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})(.*)")
_MARKS = re.compile(r"(?:\s*<!--[^\n]{0,500}?-->){1,10}\s*$")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def shortened(text: str, limit: int) -> str:
    text = storable(text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def description(text: str) -> str:
    """A status's description: one short line, without the four-byte characters that GitHub refuses."""
    return shortened(re.sub("[\U00010000-\U0010ffff]", "\ufffd", " ".join(text.split())), _DESCRIPTION_LIMIT)


def markdown(text: str, limit: int = COMMENT_LIMIT) -> str:
    """Markdown cut to the limit, with an open code block closed. HTML comments at its end stay.

    Only whole lines are dropped, so that no quoted text turns into a link or a mention.
    """
    text = storable(text)
    if len(text) <= limit:
        return text
    marks = _MARKS.search(text[-2000:])
    ending = _CUT + (f"\n\n{marks[0].strip()}" if marks else "")
    room = limit - len(ending)
    kept: list[str] = []
    fence = ""
    for line in text.split("\n"):
        after = _fence_after(line, fence)
        room -= len(line) + 1
        if room < len(after):
            break
        kept.append(line)
        fence = after
    return "\n".join([*kept, fence]).rstrip("\n") + ending


def _fence_after(line: str, fence: str) -> str:
    found = _FENCE.match(line)
    if not found:
        return fence
    if not fence:
        return found[1]
    return "" if found[1].startswith(fence) and not found[2].strip() else fence
