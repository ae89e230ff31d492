"""The kinds of value that the files hold. Each is read from the text as it was written."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator

from sgate.model.suggestions import suggest
from sgate.protocol.durations import parse_duration
from sgate.yamlfile.shape import mismatch

T = TypeVar("T")

MAX_DURATION_S = 366 * 86400
SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_MEGABYTES = {"k": 1 / 1024, "m": 1, "g": 1024, "t": 1024**2}


def parsed(parse: Callable[[str], Any], expected: str) -> BeforeValidator:
    """A validator from a function that returns None for text that it cannot read."""

    def check(given: Any) -> Any:
        value = parse(given.strip()) if isinstance(given, str) else None
        if value is None:
            raise ValueError(mismatch(expected, given))
        return value

    return BeforeValidator(check)


def matching(pattern: str, expected: str) -> BeforeValidator:
    return parsed(lambda text: text if re.fullmatch(pattern, text) else None, expected)


@dataclass(frozen=True)
class Choice(BeforeValidator):
    choices: tuple[str, ...] = ()


class ShortForm(BeforeValidator):
    pass


def one_of(*choices: str) -> Choice:
    def choose(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"{text!r} is not known. {suggest(text, choices)}")
        return text.lower()

    return Choice(parsed(choose, " or ".join(choices)).func, choices=choices)


def short_for(key: str) -> ShortForm:
    """Let text stand for a mapping with this one key."""
    return ShortForm(lambda given: {key: given} if isinstance(given, str) else given)


def parse_number(text: str, least: int = 0) -> int | None:
    return int(text) if re.fullmatch("[0-9]{1,9}", text) and int(text) >= least else None


def parse_seconds(text: str) -> float | None:
    seconds = parse_duration(text)
    return seconds if seconds is not None and seconds <= MAX_DURATION_S else None


def _parse_megabytes(text: str) -> int | None:
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?(?:([kmgt])i?b?)?", text.lower())
    return math.ceil(float(match[1]) * _MEGABYTES[match[2] or "m"]) if match else None


def _listed(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


def _filled(given: Any) -> Any:
    if isinstance(given, str) and not given.strip():
        raise ValueError("the value is empty. Fill it in or remove it.")
    return given


_DURATION = "a duration such as 90s, 45m, 2h30m or 02:45:00"

OneOrMore = Annotated[list[T], BeforeValidator(_listed)]
Text = Annotated[str, BeforeValidator(_filled)]
Word = Annotated[str, matching(r"\S+", "a name without spaces")]
Name = Annotated[str, matching(r"\w[\w.-]*", "a name of letters, digits, - and _")]
Line = Annotated[str, matching(r".+", "one line of text")]
Switch = Annotated[bool, parsed(lambda text: SWITCHES.get(text.lower()), "true or false")]
Number = Annotated[int, parsed(parse_number, "a whole number from 0")]
Count = Annotated[int, parsed(lambda text: parse_number(text, 1), "a whole number from 1")]
Pause = Annotated[float, parsed(parse_seconds, _DURATION)]
Limit = Annotated[float, parsed(lambda text: parse_seconds(text) or None, f"{_DURATION}, above 0")]
Megabytes = Annotated[int, parsed(_parse_megabytes, "a size such as 512M or 64G")]
Variable = Annotated[str, matching(VARIABLE_NAME, "a variable's name (letters, digits and _)")]
