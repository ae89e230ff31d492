"""Helpers that build Markdown, and that keep untrusted text from acting as markup."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sgate.report.formatting import code_span, fenced, listed, plain
from sgate.report.links import PageLinks

_LONGEST_SPAN = 500
_LONGEST_ERROR = 4000
_MOST_NAMES = 20


def code(text: str) -> str:
    """A code span, in which forges look for no mention, link or markup."""
    return code_span(plain(text).strip()[:_LONGEST_SPAN] or " ")


def block(text: str) -> str:
    """A code block.

    Its lines are indented, so that none starts with a command that another bot would read.
    """
    return fenced([f"  {plain(line)}" for line in text.splitlines()])


def error_block(message: str) -> str:
    return block(message[:_LONGEST_ERROR])


def some(names: Sequence[str], word: Callable[[str], str] = code) -> str:
    """The first names as code, with the number of the others."""
    return listed(names, _MOST_NAMES, word)


def linked_tests(links: PageLinks, run: int | None, job: str) -> Callable[[str], str]:
    """A function that makes a test's name code, which links to its history if there is an address."""

    def linked(test: str) -> str:
        address = run and links.test(test, job, run)
        return f"[{code(test)}]({address})" if address else code(test)

    return linked


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def fitting(texts: list[str], room: int, more: str) -> list[str]:
    """The texts that fit in `room` characters. `more` stands for the others, with their number for `{}`."""
    kept = []
    for text in texts:
        if len(text) + 2 <= room:
            kept.append(text)
            room -= len(text) + 2
    return kept if len(kept) == len(texts) else [*kept, more.replace("{}", str(len(texts) - len(kept)), 1)]
