from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from sgate.model.verdict import Category, Confidence, Evidence, Verdict
from sgate.report.formatting import markdown_text
from sgate.report.verdict import verdict_markdown, verdict_text

VERDICT = Verdict(
    Category.TIMEOUT,
    "hang",
    Confidence.HIGH,
    "No output for 22m after 'Engine destroyed'.",
    (Evidence(9120, "Engine destroyed"), Evidence(7, "started")),
    file="src/engine.cc:40",
    touched=True,
    fix="Find what it waits for.",
)
HOSTILE = "@team <img src=x> [a](https://example.org) ``` ` **b** \x1b]0;title\x07\n# heading </details>"


def test_the_text_says_each_thing_once_and_keeps_the_logs_order():
    assert verdict_text(VERDICT, colour=False).split("\n") == [
        "timeout/hang: No output for 22m after 'Engine destroyed'. (high confidence)",
        "     7 | started",
        "     ...",
        "  9120 | Engine destroyed",
        "  File: src/engine.cc:40 (the change touches this file)",
        "  Fix: Find what it waits for.",
    ]


def test_markdown_has_one_open_line_and_folds_the_rest():
    first, *folded = verdict_markdown(VERDICT).split("\n\n<details><summary>")
    assert first == "**TL;DR** (timeout): No output for 22m after 'Engine destroyed'."
    assert [section.partition("<")[0] for section in folded] == ["Root cause", "Evidence", "File", "Fix"]


@pytest.mark.parametrize("text", ["1. first", "see GH-12", "/close"])
def test_prose_that_a_forge_would_act_on_is_quoted(text):
    assert markdown_text(text) == f"`{text}`"


def test_a_logs_text_stays_text():
    verdict = replace(VERDICT, summary=HOSTILE, evidence=(Evidence(1, HOSTILE),), failed_tests=(HOSTILE,))
    assert not {"\x1b", "\x07"} & set(verdict_text(verdict, colour=False))
    blocks = MarkdownIt().parse(verdict_markdown(verdict))
    tokens = [token for block in blocks for token in block.children or [block]]
    assert {token.type for token in tokens if "@team" in token.content} == {"code_inline", "fence"}
