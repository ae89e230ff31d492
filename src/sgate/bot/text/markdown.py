"""Small pieces of Markdown."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.report.formatting import code_span, fenced, listed, plain

_LONGEST_SPAN = 500
_LONGEST_FAULT = 4000
_MOST_NAMES = 20


def code(text: str) -> str:
    """A code span, in which forges look for no mention, link or markup."""
    return code_span(plain(text).strip()[:_LONGEST_SPAN] or " ")


def block(text: str) -> str:
    """Lines are indented, so that none starts with a command that another bot would read."""
    return fenced([f"  {plain(line)}" for line in text.splitlines()])


def fault_block(message: str) -> str:
    return block(message[:_LONGEST_FAULT])


def some(names: Sequence[str]) -> str:
    return listed(names, _MOST_NAMES, code)


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def fitting(texts: list[str], room: int, more: str) -> list[str]:
    """Those that fit. `more` stands for the others, with their number in place of `{}`."""
    kept = []
    for text in texts:
        if len(text) + 2 <= room:
            kept.append(text)
            room -= len(text) + 2
    return kept if len(kept) == len(texts) else [*kept, more.replace("{}", str(len(texts) - len(kept)), 1)]
