"""Words a notice so that text from a log, a test's name or a commit mentions nobody and is no markup."""

from __future__ import annotations

import re

from sgate.model.notice import Notice
from sgate.report.formatting import plain

_LONGEST_TITLE, _LONGEST_TEXT, _SHORTEST_TEXT = 150, 3000, 100
_LONGEST_LINE = 300
_MOST_LINKS = 4
_FENCE = "```"
_BREAK = "\N{ZERO WIDTH SPACE}"
# Inside these: @here, <!here>, <b>, [a](b), a://b, www.a, &lt; and ```. Not every chat heeds a code block.
_ACTIVE = re.compile(
    r"(?<=[@<])(?=\S)|(?<=\])(?=[(\[:])|(?<=:)(?=//)|(?<=www)(?=\.)|(?<=&)(?=#?\w+;)|(?<=`)(?=`)",
    re.IGNORECASE,
)
# A title stands outside the code block, and no escape works in every chat.
_EMPHASIS = re.compile(r"[*~`|$\\]|(?<![^\W_])_|_(?![^\W_])")
_TO_FULL_WIDTH = 0xFEE0


def title_of(repo: str, notice: Notice) -> str:
    """The title as one short line, in which look-alikes stand for the signs of emphasis."""
    line = _cut(" ".join(map(plain, f"{repo}: {notice.title}"[:_LONGEST_TEXT].split())), _LONGEST_TITLE)
    return _cut(_inert(_EMPHASIS.sub(lambda sign: chr(ord(sign[0]) + _TO_FULL_WIDTH), line)), _LONGEST_TITLE)


def body_of(notice: Notice, room: int, as_code: bool) -> str:
    """The text and then the links, in about `room` characters. `as_code` puts the text in a code block."""
    links = [f"{label}: {url}" for label, url in notice.links.items() if url][:_MOST_LINKS]
    room -= sum(len(link) + 1 for link in links) + 2 * len(f"{_FENCE}\n")
    lines = (notice.text or notice.title)[: 10 * _LONGEST_TEXT].strip().splitlines()
    text = "\n".join(_inert(_cut(plain(line), _LONGEST_LINE)) for line in lines)
    text = _cut(text, max(_SHORTEST_TEXT, min(room, _LONGEST_TEXT)))
    return "\n".join([_FENCE, text, _FENCE, *links] if as_code else [text, "", *links]).rstrip()


def _inert(text: str) -> str:
    return _ACTIVE.sub(_BREAK, text)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
