"""The types for a Shape's fields, such as `Count` and `Limit`. Each parses the text as it was written.

A type that takes only some texts also carries its JSON Schema, for editors. Without one, the schema of a
`str` is any scalar.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, WithJsonSchema

from sgate.model.suggestions import suggest
from sgate.protocol.durations import parse_duration
from sgate.yamlfile.shape import mismatch

T = TypeVar("T")
JsonSchema = dict[str, Any]

MAX_DURATION_S = 366 * 86400
SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
ANY_SCALAR = {"type": ["string", "number", "boolean"]}  # an editor's parser does not read them all as text
DURATION_PATTERN = r"(\d+(\.\d+)? ?[dhmsDHMS] ?)+|(\d+-)?\d+(:\d+){0,2}"
_DURATION = "a duration such as 90s, 45m, 2h30m or 02:45:00"
_MEGABYTES = {"k": 1 / 1024, "m": 1, "g": 1024, "t": 1024**2}


@dataclass(frozen=True)
class _WithSchema(BeforeValidator):
    """A validator that accepts other input than its type does, and adapts the type's JSON Schema to that."""

    adapt: Callable[[JsonSchema], JsonSchema] = dict

    def __get_pydantic_json_schema__(self, core_schema: Any, handler: Any) -> JsonSchema:
        return self.adapt(handler(core_schema))


def parsed(parse: Callable[[str], Any], expected: str) -> BeforeValidator:
    """An annotation that reads a value with `parse`, which returns None for text that it cannot read.

    `expected` completes the error message "expected ...".
    """

    def check(given: Any) -> Any:
        value = parse(given.strip()) if isinstance(given, str) else None
        if value is None:
            raise ValueError(mismatch(expected, given))
        return value

    return BeforeValidator(check)


def matching(pattern: str, expected: str) -> BeforeValidator:
    """An annotation that accepts text which matches the whole of `pattern`."""
    return parsed(lambda text: text if re.fullmatch(pattern, text) else None, expected)


def one_of(*choices: str) -> BeforeValidator:
    """An annotation that accepts one of these lower-case words, in any case."""

    def choose(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"{text!r} is not known. {suggest(text, choices)}")
        return text.lower()

    words = text_schema(any_case(*choices), examples=list(choices))
    return _WithSchema(parsed(choose, " or ".join(choices)).func, adapt=lambda _: words)


def short_for(key: str, short: JsonSchema = ANY_SCALAR) -> BeforeValidator:
    """An annotation that lets text stand for a mapping with this one key. `short` is that text's schema."""
    return _WithSchema(
        lambda given: {key: given} if isinstance(given, str) else given,
        adapt=lambda mapping: {"anyOf": [short, mapping]},
    )


def text_schema(pattern: str, *other_types: str, **keywords: object) -> JsonSchema:
    """The JSON Schema of text that matches `pattern`, or that holds an expression which is filled in later.

    `other_types` are those that an editor's YAML parser makes of some such texts.
    """
    return {"type": ["string", *other_types], "pattern": rf"^\s*({pattern})\s*$|\$\{{\{{", **keywords}


def schema(pattern: str, *other_types: str, **keywords: object) -> WithJsonSchema:
    """`text_schema` as an annotation."""
    return WithJsonSchema(text_schema(pattern, *other_types, **keywords))


def any_case(*words: str) -> str:
    """A pattern for these words in any case. JSON Schema has no flag for that."""
    return "|".join("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in word) for word in words)


def parse_number(text: str, minimum: int = 0) -> int | None:
    return int(text) if re.fullmatch("[0-9]{1,9}", text) and int(text) >= minimum else None


def parse_seconds(text: str) -> float | None:
    seconds = parse_duration(text)
    return seconds if seconds is not None and seconds <= MAX_DURATION_S else None


def _parse_megabytes(text: str) -> int | None:
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?(?:([kmgt])i?b?)?", text.lower())
    return math.ceil(float(match[1]) * _MEGABYTES[match[2] or "m"]) if match else None


def _not_blank(given: Any) -> Any:
    if isinstance(given, str) and not given.strip():
        raise ValueError("the value is empty. Fill it in or remove it.")
    return given


# A list, or one item by itself.
OneOrMore = Annotated[
    list[T],
    _WithSchema(
        lambda given: given if isinstance(given, list) else [given],
        adapt=lambda array: {"anyOf": [array["items"], array]},
    ),
]
Text = Annotated[str, BeforeValidator(_not_blank)]
Word = Annotated[str, matching(r"\S+", "a name without spaces"), schema(r"\S+", "number", "boolean")]
Name = Annotated[str, matching(r"\w[\w.-]*", "a name of letters, digits, - and _")]
Line = Annotated[str, matching(r".+", "one line of text")]
Switch = Annotated[
    bool,
    parsed(lambda text: SWITCHES.get(text.lower()), "true or false"),
    schema(any_case(*SWITCHES), "boolean"),
]
Number = Annotated[int, parsed(parse_number, "a whole number from 0"), schema(r"\d+", "integer", minimum=0)]
Count = Annotated[
    int,
    parsed(lambda text: parse_number(text, 1), "a whole number from 1"),
    schema(r"0*[1-9]\d*", "integer", minimum=1),
]
# Both are durations in seconds. Only a Pause may be 0.
Pause = Annotated[float, parsed(parse_seconds, _DURATION), schema(DURATION_PATTERN, "integer", minimum=0)]
Limit = Annotated[
    float,
    parsed(lambda text: parse_seconds(text) or None, f"{_DURATION}, above 0"),
    schema(DURATION_PATTERN, "integer", minimum=1, examples=["90s", "45m", "2h30m"]),
]
Megabytes = Annotated[
    int,
    parsed(_parse_megabytes, "a size such as 512M or 64G"),
    schema(r"\d+(\.\d+)? ?([kmgtKMGT][iI]?[bB]?)?", "number", minimum=0, examples=["64G"]),
]
Variable = Annotated[
    str, matching(VARIABLE_NAME, "a variable's name (letters, digits and _)"), schema(VARIABLE_NAME)
]
