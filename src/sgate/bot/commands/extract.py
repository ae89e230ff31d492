"""Finds the lines of a comment that are commands, and not quotations of one."""

from __future__ import annotations

import os
import re
from html.parser import HTMLParser

from markdown_it import MarkdownIt

_START = re.compile(r"/(?:bot|build|ok[\s-]+to[\s-]+test)(?=[.!]?$|\s)", re.IGNORECASE)
_INVISIBLE = re.compile("[\u200b-\u200d\u2060\ufeff]")
_QUOTING_TAGS = ("blockquote", "pre", "code", "tt", "kbd", "samp", "script", "style", "textarea")
_MARKDOWN = MarkdownIt("commonmark")


def command_lines(body: str) -> list[str]:
    """The lines that start with a command, outside quotes and code.

    Each candidate gets a random tag, and counts if the tag comes out of the rendered Markdown as ordinary
    text.
    """
    lines = re.split(r"\r\n|\r|\n", _INVISIBLE.sub("", body))
    candidates = {}
    for index, line in enumerate(lines):
        if _START.match(line.strip()):
            tag = f"tag{os.urandom(12).hex()}"
            candidates[tag] = line.strip()
            lines[index] = line.replace("/", f"{tag}/", 1)
    if not candidates:
        return []
    prose = _Prose()
    prose.feed(_MARKDOWN.render("\n".join(lines)) + "<p>")  # a last tag flushes the text before it
    found = set(re.findall("tag[0-9a-f]{24}(?=/)", prose.text))
    return [line for tag, line in candidates.items() if tag in found]


class _Prose(HTMLParser):
    """Collects the text of an HTML page that is neither quoted nor code."""

    def __init__(self) -> None:
        super().__init__()
        self.text = ""
        self._open: list[str] = []

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _QUOTING_TAGS:
            self._open.append(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag in self._open:
            self._open.remove(tag)

    def handle_data(self, data: str) -> None:
        if not self._open:
            self.text += data

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Skip `<![`, on which the inherited method raises."""
        return i + 3
