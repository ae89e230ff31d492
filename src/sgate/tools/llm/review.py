"""Has the site's LLM review a change, a part at a time."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field

from sgate.llm import client, review
from sgate.llm.answers import LlmError
from sgate.llm.citations import CitableSources
from sgate.model.llm import LlmReview, Remark
from sgate.model.site import LlmSettings
from sgate.source.excerpts import Excerpts
from sgate.tools.llm.material import Secrets, shown_diff

_PART_CHARACTERS = 10_000
_MOST_PARTS = 6
_MOST_FILES = 200
_MOST_REMARKS = 15
_log = logging.getLogger("sgate.model")


@dataclass
class _Part:
    """As much of the diff as one question holds, with its files and its new lines."""

    material: str = ""
    paths: set[str] = field(default_factory=set)
    changed: set[tuple[str, int]] = field(default_factory=set)


def review_change(settings: LlmSettings, code: Excerpts, secrets: Secrets) -> LlmReview:
    """The LLM's review of a change. It stops at the first part without an answer, and says why."""
    parts, unread = _divide(code, secrets)
    remarks: list[Remark] = []
    dropped, reason = 0, None if parts else "The change has no new lines of text that can be sent."
    for count, part in enumerate(parts):
        try:
            text = client.ask(settings, review.INSTRUCTIONS, part.material, review.SCHEMA)
            sources = CitableSources(part.material, code=code)
            found, elsewhere = review.remarks_of(text, part.changed, sources, secrets.prose)
        except LlmError as error:
            _log.warning("Review: %s %r", error.reason, secrets.line(error.detail, 300))
            reason = error.reason
            unread.update(*(part.paths for part in parts[count:]))
            break
        remarks += found
        dropped += elsewhere
    unread.update(remark.path for remark in remarks[_MOST_REMARKS:])
    return LlmReview(settings.name, tuple(remarks[:_MOST_REMARKS]), dropped, tuple(sorted(unread)), reason)


def _divide(code: Excerpts, secrets: Secrets) -> tuple[list[_Part], set[str]]:
    """Splits the diff into parts. Also returns the files that are not wholly in them."""
    parts, unread = [_Part()], set(code.changed)
    for path in list(code.changed)[:_MOST_FILES]:
        if (lines := code.diff(path)) is None:
            continue
        for line, text in shown_diff(lines, secrets) if any(line.sign == "+" for line in lines) else ():
            if len(parts[-1].material) > _PART_CHARACTERS:
                if len(parts) == _MOST_PARTS:
                    return parts, unread
                parts.append(_Part())
            part = parts[-1]
            if path not in part.paths:
                part.paths.add(path)
                part.material += f"\nDiff of {secrets.line(path)}:\n"
            part.material += f"{text}\n"
            if line.sign == "+":
                part.changed.add((path, line.number))
        if not lines or path in parts[-1].paths:
            unread.remove(path)
    return [part for part in parts if part.changed], unread
