"""Checking a value against its model, so that one fault does not hide the others."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from sgate.model.suggestions import closest
from sgate.yamlfile.node import Items, Table, YamlNode, holds, is_free

Location = tuple[str | int, ...]

_EXPECTED = {
    "string_type": "text",
    "list_type": "a list",
    "dict_type": "a mapping (KEY: value)",
    "model_type": "a mapping (KEY: value)",
}


class Shape(BaseModel):
    """A mapping with fixed keys. A key with no value counts as absent."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_and_free_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {
            key: value
            for key, value in data.items()
            if not is_free(key) and (value is not None or key not in cls.model_fields)
        }


S = TypeVar("S", bound=Shape)


def validate(shape: type[S], place: YamlNode, hints: Mapping[str, str] = {}) -> tuple[S, YamlNode]:
    """Report the faults and return what is left without them, for further checks.

    The value must be a table, and `shape` must require no key. `hints` maps unknown keys to known ones.
    """
    reported = False
    while True:
        try:
            return shape.model_validate(place.value), place
        except ValidationError as failure:
            errors = failure.errors(include_url=False)
        if not reported:  # later rounds only find what the removals broke
            _report(errors, shape, place, hints)
            reported = True
        place = place.holding(_without(place.value, [error["loc"] for error in errors]))


def _report(errors: list[Any], shape: type[Shape], place: YamlNode, hints: Mapping[str, str]) -> None:
    with_unknown_keys = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
    for error in errors:
        path, given = error["loc"], error["input"]
        if error["type"] == "extra_forbidden":
            message = _unknown_key(path[-1], list(_shape_at(shape, path[:-1]).model_fields), hints)
        elif error["type"] == "missing":
            if path[:-1] in with_unknown_keys:
                continue
            message = f"{_label(path[:-1])}: {path[-1]!r} is missing. Add it."
        elif isinstance(given, str) and given in place.faults.spoiled:
            continue
        else:
            message = f"{_label(path)}: {_complaint(error)}"
        place.at(*path).fault(message)


def _unknown_key(key: str, known: list[str], hints: Mapping[str, str]) -> str:
    near = [hints[key]] if hints.get(key) in known else closest(key, known)
    if near:
        cure = f"Did you mean {near[0]!r}?"
    elif " " in key:
        cure = "A colon and a space start a mapping: if this is a command, put it in quotes."
    else:
        cure = f"Check its indentation; the keys here are: {', '.join(known)}."
    return f"Unknown key {key!r}. {cure}"


def _complaint(error: Any) -> str:
    if error["type"] in _EXPECTED:
        return mismatch(_EXPECTED[error["type"]], error["input"])
    return str(error.get("ctx", {}).get("error", error["msg"]))


def mismatch(expected: str, given: Any) -> str:
    if isinstance(given, str):
        is_run_on = "mapping" in expected and re.match(r"[\w-]+[:=]\S", given)
        cure = " A key needs a colon and a space after it." if is_run_on else ""
        return f"expected {expected}, not {given[:60]!r}.{cure}"
    found = "an empty value" if given is None else "a list" if isinstance(given, list) else "a mapping"
    cure = " If it is meant as text, put it in quotes." if expected == "text" else ""
    return f"expected {expected}, not {found}.{cure}"


def _label(path: Location) -> str:
    return ".".join(part for part in path if isinstance(part, str) and part != "[key]")


def _shape_at(kind: Any, path: Location) -> type[Shape]:
    for part in path:
        kind = _bare(kind)
        kind = get_args(kind)[-1] if get_origin(kind) else kind.model_fields[part].annotation
    found: type[Shape] = _bare(kind)
    return found


def _bare(kind: Any) -> Any:
    """A type without `Annotated` and `| None`."""
    while get_origin(kind) is Annotated or type(None) in get_args(kind):
        kind = get_args(kind)[0]
    return kind


def _without(value: Table | Items, paths: list[Location]) -> Table | Items:
    """A copy without the innermost written value on each path."""
    inner: dict[str | int, list[Location]] = {}
    for path in paths:
        first, *rest = _written(value, path)
        inner.setdefault(first, []).append(tuple(rest))
    kept = type(value)(
        (key, _without(item, inner[key]) if key in inner else item, line)
        for key, item, line in value.rows()
        if all(inner.get(key, ()))
    )
    if isinstance(kept, Table) and isinstance(value, Table):
        kept.faulty = value.faulty | set(map(str, inner))
    return kept


def _written(value: Any, path: Location) -> Location:
    """The parts of a path that the file has: a short form leaves some out."""
    parts = []
    for part in path:
        if holds(value, part):
            parts.append(part)
            value = value[part]
    return tuple(parts)
