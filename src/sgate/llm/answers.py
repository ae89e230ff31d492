"""Finds the JSON or prose in whatever a model wrote."""

from __future__ import annotations

import contextlib
import fnmatch
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

_MOST_CHARACTERS = 20_000
_MOST_PROSE = 2000
_THINKING = r"think|thinking|reasoning|thought"
_OPENING = re.compile(r"""\{\s*["']|\[\s*\{""")
_ONLY_JSON = re.compile(r"""(?:```\w*\s*)?(?=\{|\[\s*[\]"{])""")
_FIRST_KEY = re.compile(r"""[\[\s]*\{\s*["']([\w -]+)["']\s*:""")


class LlmError(Exception):
    """`reason` may be shown to anyone; `detail` is the server's or the system's own text."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason, self.detail = reason, detail


class TimedOut(LlmError):
    """The next question is likely to wait as long."""


def read_answers(text: str, names: Sequence[str]) -> list[Any]:
    """Each JSON value that answers, or else the prose. `names` are fields that an answer may have."""
    # Some chat templates hold the opening tag themselves.
    text = re.split(rf"(?i)</(?:{_THINKING})>|<\|channel\|>final<\|message\|>", text)[-1]
    text = re.split(rf"(?i)<(?:{_THINKING})>", text)[0].strip()
    if not text:
        raise LlmError("The model's answer is empty.")
    if len(text) > _MOST_CHARACTERS:
        raise LlmError("The model rambled.")
    answers = []
    if start := _ONLY_JSON.match(text):
        answer, text = _decoded(text[start.end() :])
        answers.append(answer)
    return [*answers, *_within_prose(text, names)] or [text]


def _within_prose(text: str, names: Sequence[str]) -> Iterator[Any]:
    """Braces are as likely to be quoted code."""
    while opening := _OPENING.search(text):
        before, text = text[: opening.start()], text[opening.start() :]
        try:
            value, text = _decoded(text)
        except LlmError:
            key = _FIRST_KEY.match(text)
            if key and (field({key[1]: True}, *names) or before.rstrip().endswith("```json")):
                raise
            text = text[1:]
            continue
        if any(isinstance(each, dict) and field(each, *names) is not None for each in listed(value)):
            yield value


def _decoded(text: str) -> tuple[Any, str]:
    """The JSON that the text starts with, and the rest."""
    for candidate in (text, re.sub(r",\s*(?=[\]}])", "", text)):
        with contextlib.suppress(ValueError, RecursionError):
            value, end = json.JSONDecoder(strict=False).raw_decode(candidate)
            return value, candidate[end:]
    raise LlmError("The model's answer is broken JSON.")


def field(answer: dict[str, Any], *names: str) -> Any:
    """The first of these that is filled, whatever its case or separators. A name may hold a `*`."""
    given = {re.sub(r"[\W_]", "", key).lower(): value for key, value in answer.items()}
    keys = [key for name in names for key in fnmatch.filter(given, name)]
    values = [given[key] for key in keys if given[key] not in (None, "")]
    return next(filter(None, values), values[0] if values else None)


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def prose(value: Any) -> str:
    """Text, also from a list of steps or a nested object, if it is short and does not go round in circles."""
    parts = list(value.values()) if isinstance(value, dict) else listed(value)
    text = "\n".join(part.strip() for part in parts if isinstance(part, str)).strip()
    words = text.lower().split()
    triples = list(zip(words, words[1:], words[2:], strict=False))
    if len(text) > _MOST_PROSE or len(set(triples)) < len(triples) / 2:
        raise LlmError("The model rambled.")
    return text


def line_number(value: Any) -> int | None:
    found = re.fullmatch(r"(?i)(?:lines? *|L)?([0-9]{1,9})(?:\.0| *- *L?[0-9]+)?", str(value).strip())
    return int(found[1]) if found else None
