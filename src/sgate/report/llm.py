"""The LLM's explanations and reviews as JSON, terminal text or Markdown, always labelled as an LLM's."""

from __future__ import annotations

import re
from typing import Any

from sgate.model.llm import Explanation, LlmReview
from sgate.report.formatting import fenced, listed, markdown_text, plain
from sgate.report.verdict import numbered

_SHOWN_PATHS = 10
_WORD = re.compile(r"`([^`]+)`|\S+?(?=[,.;:]?(?:\s|$))")


def explanation_json(explanation: Explanation) -> dict[str, Any]:
    return {
        "model": explanation.model,
        "cause": explanation.cause,
        "fix": explanation.fix,
        "evidence": [{"line": cited.line, "text": cited.text} for cited in explanation.evidence],
        "files": list(explanation.files),
        "commits": list(explanation.commits),
        "dropped": explanation.dropped,
        "reused": explanation.reused,
    }


def explanation_text(explanation: Explanation) -> str:
    lines = [f"Cause: {plain(explanation.cause)}", *numbered(explanation.evidence)]
    if explanation.fix:
        first, *more = map(plain, explanation.fix.split("\n"))
        lines += [f"Fix: {first}", *(f"  {line}" for line in more)]
    lines += [f"{title}: {plain(value)}" for title, value in _cited(explanation)]
    heading = f"  Explanation by a language model ({plain(explanation.model)}). {caveats(explanation)}"
    return "\n".join([heading, *(f"    {line}" for line in lines)])


def explanation_markdown(explanation: Explanation) -> str:
    model = markdown_text(explanation.model)
    blocks = [
        f"**Explanation by a language model** ({model}). {caveats(explanation)}",
        f"Cause: {_prose(explanation.cause)}",
    ]
    if explanation.evidence:
        blocks.append(fenced(numbered(explanation.evidence)))
    if explanation.fix and "\n" in explanation.fix:
        blocks.append("Fix:\n" + fenced([plain(line) for line in explanation.fix.split("\n")]))
    elif explanation.fix:
        blocks.append(f"Fix: {_prose(explanation.fix)}")
    if cited := _cited(explanation):
        blocks.append("\n".join(f"- {title}: {markdown_text(value)}" for title, value in cited))
    return "\n".join(f"> {line}".rstrip() for line in "\n\n".join(blocks).split("\n"))


def caveats(explanation: Explanation) -> str:
    """The warnings that go with every showing of an explanation."""
    said = ["It may be wrong, and has no say in the verdict."]
    if explanation.reused:
        said.append("It was written for an earlier failure with the same fingerprint.")
    if explanation.dropped:
        said.append(f"Citations dropped as not real: {explanation.dropped}.")
    return " ".join(said)


def review_comment(review: LlmReview) -> str:
    """A review as the Markdown of a comment on the pull request."""
    heading = f"**Review by a language model** ({markdown_text(review.model)})"
    notes = [f"Dropped, as not on a changed line: {review.dropped}."] if review.dropped else []
    if review.error:
        notes.append(_prose(review.error))
    if review.unread:
        notes.append(f"Not reviewed, or only in part: {listed(review.unread, _SHOWN_PATHS, markdown_text)}.")
    if not review.remarks:
        outcome = "could not be completed" if review.error else "no findings"
        if not review.error and (review.unread or review.dropped):
            outcome += " in what it read" if review.unread else " on changed lines"
        return " ".join([f"{heading}: {outcome}.", *notes])
    remarks = "\n".join(
        f"- {markdown_text(f'{each.path}:{each.line}')}: {_prose(each.message)}" for each in review.remarks
    )
    heading += ". It may be wrong, and has no say in any status."
    return "\n\n".join(filter(None, [heading, remarks, " ".join(notes)]))


def _cited(explanation: Explanation) -> list[tuple[str, str]]:
    files = [("File", file) for file in explanation.files]
    return files + [("Commit", commit) for commit in explanation.commits]


def _prose(text: str) -> str:
    """The LLM's prose as harmless Markdown, word by word: a paragraph in one code span is hard to read."""
    pieces = (markdown_text(found[1] or found[0]) for found in _WORD.finditer(plain(text)))
    return re.sub(r" ([,.;:])(?= |$)", r"\1", " ".join(filter(None, pieces)))
