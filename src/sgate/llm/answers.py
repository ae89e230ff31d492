"""Finds the JSON or prose in whatever the LLM wrote, which may ignore the schema that it was given."""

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
    """The LLM gave no usable answer.

    `reason` may be shown to anyone; `detail` is the server's or the system's own text.
    """

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason, self.detail = reason, detail


class TimedOut(LlmError):
    """The LLM did not answer in time, and is likely to take as long over the next question."""


def read_answers(text: str, names: Sequence[str]) -> list[Any]:
    """The JSON values in the LLM's text, or else its prose, without its thinking.

    `names` are the fields by which a JSON object within prose is known to be an answer.
    """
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
    """The JSON objects in prose that have one of these fields. Other braces may be quoted code."""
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
    """The first of these fields that is filled, whatever its case or separators. A name may hold a `*`."""
    given = {re.sub(r"[\W_]", "", key).lower(): value for key, value in answer.items()}
    keys = [key for name in names for key in fnmatch.filter(given, name)]
    values = [given[key] for key in keys if given[key] not in (None, "")]
    return next(filter(None, values), values[0] if values else None)


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def prose(value: Any) -> str:
    """A value as text, also from a list or an object. Raises LlmError if it is long or repeats itself."""
    parts = list(value.values()) if isinstance(value, dict) else listed(value)
    text = "\n".join(part.strip() for part in parts if isinstance(part, str)).strip()
    words = text.lower().split()
    triples = list(zip(words, words[1:], words[2:], strict=False))
    if len(text) > _MOST_PROSE or len(set(triples)) < len(triples) / 2:
        raise LlmError("The model rambled.")
    return text


def line_number(value: Any) -> int | None:
    """The number in a value such as `12`, `"line 12"` or `"L12-L14"`."""
    found = re.fullmatch(r"(?i)(?:lines? *|L)?([0-9]{1,9})(?:\.0| *- *L?[0-9]+)?", str(value).strip())
    return int(found[1]) if found else None
