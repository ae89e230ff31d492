"""Checks a YAML node against a pydantic model, so that one error does not hide the others."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from sgate.model.suggestions import closest
from sgate.yamlfile.node import Items, Table, YamlNode, has_entry, is_extension_key

Location = tuple[str | int, ...]

_EXPECTED = {
    "string_type": "text",
    "list_type": "a list",
    "dict_type": "a mapping (KEY: value)",
    "model_type": "a mapping (KEY: value)",
}


class Shape(BaseModel):
    """The base of the pydantic models that describe a YAML mapping with fixed keys.

    An unknown key is an error, unless it is an extension key. A key with no value counts as absent.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_and_extension_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {
            key: value
            for key, value in data.items()
            if not is_extension_key(key) and (value is not None or key not in cls.model_fields)
        }


S = TypeVar("S", bound=Shape)


def validate(shape: type[S], node: YamlNode, hints: Mapping[str, str] = {}) -> tuple[S, YamlNode]:
    """Checks a node against `shape`, and records each error at its line without raising it.

    Returns the shape and the node without their invalid values, so that further checks can go on. The value
    must be a table, and `shape` must require no key. `hints` maps unknown keys to the known ones that were
    probably meant.
    """
    reported = False
    while True:
        try:
            return shape.model_validate(node.value), node
        except ValidationError as failure:
            errors = failure.errors(include_url=False)
        if not reported:  # later rounds only find what the removals broke
            _report(errors, shape, node, hints)
            reported = True
        node = node.with_value(_without(node.value, [error["loc"] for error in errors]))


def _report(errors: list[Any], shape: type[Shape], node: YamlNode, hints: Mapping[str, str]) -> None:
    with_unknown_keys = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
    for error in errors:
        path, given = error["loc"], error["input"]
        if error["type"] == "extra_forbidden":
            message = _unknown_key(path[-1], list(_shape_at(shape, path[:-1]).model_fields), hints)
        elif error["type"] == "missing":
            if path[:-1] in with_unknown_keys:
                continue
            message = f"{_label(path[:-1])}: {path[-1]!r} is missing. Add it."
        elif isinstance(given, str) and given in node.errors.bad_values:
            continue
        elif error["type"] in _EXPECTED:
            message = f"{_label(path)}: {mismatch(_EXPECTED[error['type']], given)}"
        else:
            message = f"{_label(path)}: {error.get('ctx', {}).get('error', error['msg'])}"
        node.at(*path).error(message)


def _unknown_key(key: str, known: list[str], hints: Mapping[str, str]) -> str:
    near = [hints[key]] if hints.get(key) in known else closest(key, known)
    if near == [hints.get(key)] == ["setup"]:
        fix = "Did you mean 'setup'? It takes shell lines, such as 'module load gcc' or 'conda activate ci'."
    elif hints.get(key, key) == "setup" and "defaults" in known:
        fix = "Write shell lines for all stages as 'setup' under 'defaults'."
    elif hints.get(key, key) == "allow_failure" and "always" in known:
        fix = "Only a stage takes 'allow_failure'. To go on after one command, end it with '|| true'."
    elif near:
        fix = f"Did you mean {near[0]!r}?"
    elif " " in key:
        fix = "A colon and a space start a mapping: if this is a command, put it in quotes."
    else:
        fix = f"Check its indentation; the keys here are: {', '.join(known)}."
    return f"Unknown key {key!r}. {fix}"


def mismatch(expected: str, given: Any) -> str:
    """The message for a value of the wrong kind, such as "expected a list, not 'abc'"."""
    if isinstance(given, str):
        is_run_on = "mapping" in expected and re.match(r"[\w-]+[:=]\S", given)
        fix = " A key needs a colon and a space after it." if is_run_on else ""
        return f"expected {expected}, not {given[:60]!r}.{fix}"
    found = "an empty value" if given is None else "a list" if isinstance(given, list) else "a mapping"
    fix = " If it is meant as text, put it in quotes." if expected == "text" else ""
    return f"expected {expected}, not {found}.{fix}"


def _label(path: Location) -> str:
    return ".".join(key for key in path if isinstance(key, str) and key != "[key]")


def _shape_at(kind: Any, path: Location) -> type[Shape]:
    """The shape that describes the mapping at `path` below the type `kind`."""
    for key in path:
        kind = _bare(kind)
        kind = get_args(kind)[-1] if get_origin(kind) else kind.model_fields[key].annotation
    return cast(type[Shape], _bare(kind))


def _bare(kind: Any) -> Any:
    """A type without `Annotated` and `| None`."""
    while get_origin(kind) is Annotated or type(None) in get_args(kind):
        kind = get_args(kind)[0]
    return kind


def _without(value: Table | Items, paths: list[Location]) -> Table | Items:
    """A copy without the innermost written value on each path."""
    inner: dict[str | int, list[Location]] = {}
    for path in paths:
        first, *rest = _written_path(value, path)
        inner.setdefault(first, []).append(tuple(rest))
    kept = type(value)(
        (key, _without(item, inner[key]) if key in inner else item, line)
        for key, item, line in value.rows()
        if all(inner.get(key, ()))
    )
    if isinstance(kept, Table) and isinstance(value, Table):
        kept.bad_keys = value.bad_keys | set(map(str, inner))
    return kept


def _written_path(value: Any, path: Location) -> Location:
    """The keys of a path that the file has: a short form leaves some out."""
    written = []
    for key in path:
        if has_entry(value, key):
            written.append(key)
            value = value[key]
    return tuple(written)
