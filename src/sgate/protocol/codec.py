"""Converts dataclasses to and from JSON, for the database and for the files that engine and runner exchange.

Unknown fields are ignored and absent ones take their defaults, so a new field needs no migration. A renamed
field would silently take its default too: give it `stored_as` its first name. A class may define a static
`upgrade(record)`, which fills in what an earlier format lacks.
"""

from __future__ import annotations

import dataclasses
import json
import sys
import zlib
from enum import Enum
from functools import cache, partial
from typing import Any, Callable, TypeVar, cast

T = TypeVar("T")
Decoder = Callable[[Any], Any]
# What reading raises: a job can write anything anywhere.
DAMAGED = (ValueError, TypeError, AttributeError, RecursionError)
_SCALARS = {"str": str, "int": (int, float), "float": (int, float), "bool": int}
_SEAL = ',"crc32":"%08x"}'


class UnsupportedType(Exception):
    """A field has a type that would not come back from JSON as it went in. This is a bug in sgate."""


def stored_as(name: str) -> dict[str, str]:
    """The `metadata` of a field that has another name in JSON."""
    return {"stored_as": name}


def encode(value: Any) -> Any:
    """A dataclass as plain dicts, lists and scalars."""
    return json.loads(dumps(value))


def decode(kind: type[T], data: dict[str, Any], strict: bool = False) -> T:
    """The dataclass of type `kind` that `encode` gave as `data`. Bad data raises one of `DAMAGED`.

    With `strict`, so does a scalar of the wrong type.
    """
    fields = _fields(cast(Any, kind), strict)
    if upgrade := getattr(kind, "upgrade", None):
        data = upgrade(data)
    return kind(**{field[0]: field[1](item) for key, item in data.items() if (field := fields.get(key))})


def dumps(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), default=_plain)


def seal(value: Any) -> str:
    """As `dumps`, with a checksum for `loads`: a damaged key would else read as a field that is absent."""
    body = dumps(value)[:-1]
    return body + _SEAL % zlib.crc32(body.encode())


def loads(kind: type[T], text: str | bytes, strict: bool = False) -> T:
    """As `decode`, from text. A right checksum makes `strict` needless."""
    data = json.loads(text)
    if "crc32" in data:
        whole = text.encode() if isinstance(text, str) else text
        body = whole[: -len(_SEAL % 0)]
        if whole != body + (_SEAL % zlib.crc32(body)).encode():
            raise ValueError("its checksum is wrong")
    return decode(kind, data, strict and "crc32" not in data)


def _checked(kind: Any, data: Any) -> Any:
    if not isinstance(data, kind):
        raise TypeError(f"a field cannot be a {type(data).__name__}")
    return data


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    return {key: getattr(value, name) for key, (name, _) in _fields(cast(Any, type(value))).items()}


@cache
def _fields(kind: Any, strict: bool = False) -> dict[str, tuple[str, Decoder]]:
    """Each field's name and decoder, by its key in JSON."""
    return {
        field.metadata.get("stored_as", field.name): (field.name, _decoder(str(field.type), kind, strict))
        for field in dataclasses.fields(kind)
    }


def _decoder(annotation: str, owner: type, strict: bool) -> Decoder:
    """The function that restores a field from JSON, by its annotation.

    The annotation is read as text, because Python 3.9 cannot evaluate `X | None`.
    """
    if annotation in _SCALARS:
        return partial(_checked, _SCALARS[annotation]) if strict else lambda data: data
    if annotation.endswith(" | None"):
        present = _decoder(annotation.removesuffix(" | None"), owner, strict)
        return lambda data: None if data is None else present(data)
    if annotation.startswith("tuple[") and annotation.endswith(", ...]"):
        element = _decoder(annotation.removeprefix("tuple[").removesuffix(", ...]"), owner, strict)
        return lambda data: tuple(map(element, data))
    if annotation.startswith("dict[str, "):
        entry = _decoder(annotation.removeprefix("dict[str, ").removesuffix("]"), owner, strict)
        return lambda data: {key: entry(item) for key, item in data.items()}
    named = vars(sys.modules[owner.__module__]).get(annotation)
    if isinstance(named, type) and issubclass(named, Enum):
        return named
    if isinstance(named, type) and dataclasses.is_dataclass(named):
        return partial(decode, named, strict=strict)
    raise UnsupportedType(
        f"{owner.__name__} has a field of type {annotation}. Use a scalar, an enum, a dataclass, "
        "`X | None`, `tuple[X, ...]` or `dict[str, X]`."
    )
