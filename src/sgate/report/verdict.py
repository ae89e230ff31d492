"""A verdict as JSON, terminal text or Markdown. Whatever came from a log stays text in each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sgate.model.verdict import Category, Evidence, Verdict
from sgate.report.formatting import fenced, folded, markdown_text, plain

_SHOWN_TESTS = 10
_BOLD, _DIM, _RED, _GREEN, _YELLOW = "1", "2", "1;31", "1;32", "1;33"
_TOUCHED = {
    None: "",
    True: " (the change touches this file)",
    False: " (the change does not touch this file)",
}

_Sections = list[tuple[str, list[str]]]


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "schema": 1,
        "category": verdict.category.value,
        "kind": verdict.kind,
        "confidence": verdict.confidence.value,
        "summary": verdict.summary,
        "evidence": [{"line": cited.line, "text": cited.text} for cited in verdict.evidence],
        "file": verdict.file,
        "commit": verdict.commit,
        "fix": verdict.fix,
        "related": list(verdict.related),
        "fingerprint": verdict.fingerprint,
        "step": verdict.step,
        "failed_tests": list(verdict.failed_tests),
        "test": verdict.test,
        "nodes": list(verdict.nodes),
        "severity": verdict.severity,
        "touched": verdict.touched,
    }


def verdict_text(verdict: Verdict, colour: bool) -> str:
    def styled(style: str, text: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if colour else text

    category = verdict.category
    headline = _GREEN if category is Category.NONE else _YELLOW if category.blames_cluster else _RED
    confidence = styled(_DIM, f"({_confidence(verdict)})")
    lines = [f"{styled(headline, label(verdict))}: {plain(verdict.summary)} {confidence}"]
    best = {cited.line for cited in verdict.evidence[:1]}
    lines += [f"  {styled(_BOLD, text) if line in best else text}" for line, text in _rows(verdict.shown)]
    for title, values in (*_where(verdict), *_details(verdict)):
        lines += [f"  {styled(_BOLD, f'{title}:')} {plain(value)}" for value in values]
    return "\n".join(lines)


def verdict_markdown(verdict: Verdict, test: Callable[[str], str] = markdown_text) -> str:
    """A verdict as a headline and folded sections. `test` makes the Markdown of a test's name."""
    cause = [f"{markdown_text(label(verdict))}, {_confidence(verdict)}.", ""]
    for title, values in _where(verdict):
        cause += [
            f"- {title}: {(test if value in verdict.tests else markdown_text)(value)}" for value in values
        ]
    sections = [folded("Root cause", "\n".join(cause).strip("\n"))]
    if verdict.evidence:
        sections.append(folded("Evidence", fenced(numbered(verdict.shown))))
    sections += [
        folded(title, "\n".join(f"- {markdown_text(value)}" for value in values))
        for title, values in _details(verdict)
    ]
    return "\n\n".join([f"**TL;DR** ({verdict.category.value}): {markdown_text(verdict.summary)}", *sections])


def numbered(evidence: Sequence[Evidence]) -> list[str]:
    """Evidence as lines of the form `12 | text` in the log's order, with `...` between its passages."""
    return [text for _, text in _rows(evidence)]


def _rows(evidence: Sequence[Evidence]) -> Iterator[tuple[int | None, str]]:
    numbers = {cited.line for cited in evidence}
    width = len(str(max(numbers, default=0)))
    for cited in sorted(evidence, key=lambda cited: cited.line):
        if cited.line > min(numbers) and cited.line - 1 not in numbers:
            yield None, f"{'...':>{width + 2}}"
        yield cited.line, f"{cited.line:>{width}} | {plain(cited.text)}".rstrip()


def label(verdict: Verdict) -> str:
    """The category and the kind, such as `code/compile`."""
    return plain("/".join(dict.fromkeys(filter(None, (verdict.category.value, verdict.kind)))))


def _confidence(verdict: Verdict) -> str:
    confidence = verdict.confidence.value
    return confidence if confidence == "proven" else f"{confidence} confidence"


def _where(verdict: Verdict) -> _Sections:
    others = [test for test in verdict.failed_tests if test != verdict.test]
    if others[_SHOWN_TESTS:]:
        others[_SHOWN_TESTS:] = [f"and {len(others) - _SHOWN_TESTS} more"]
    tests: dict[str, Sequence[str | None]] = {"Failed test": others}
    if verdict.test:
        tests = {"Failed test": [verdict.test], "Also failed": others}
    return _filled({"Step": [verdict.step], **tests, "Node": verdict.nodes})


def _details(verdict: Verdict) -> _Sections:
    file = verdict.file and verdict.file + _TOUCHED[verdict.touched]
    sections = {"Commit": [verdict.commit], "File": [file], "Fix": [verdict.fix], "Related": verdict.related}
    return _filled(sections)


def _filled(sections: dict[str, Sequence[str | None]]) -> _Sections:
    return [(title, given) for title, values in sections.items() if (given := list(filter(None, values)))]
