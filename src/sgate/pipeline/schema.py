"""A JSON Schema of sgate.yml, made from its shapes.

sgate reads every scalar as text, but an editor's parser makes numbers and booleans of some.
"""

from __future__ import annotations

from typing import Annotated, Any, get_args, get_origin, get_type_hints

from sgate.pipeline import shapes
from sgate.pipeline.shapes import BUILT_IN_CHECKS, CheckShape, MatrixShape, PipelineShape, StageShape
from sgate.yamlfile import values
from sgate.yamlfile.shape import Shape

Schema = dict[str, Any]

_SCALAR = {"type": ["string", "number", "boolean"]}
_NUMBER = r"\d+(\.\d+)?"
_DURATION = rf"({_NUMBER} ?[dhmsDHMS] ?)+|(\d+-)?\d+(:\d+){{0,2}}"


def _text(pattern: str, *other_types: str, **more: object) -> Schema:
    """A cell's value may stand for any text."""
    return {"type": ["string", *other_types], "pattern": rf"^\s*({pattern})\s*$|\$\{{\{{", **more}


def _any_case(*words: str) -> str:
    return "|".join("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in word) for word in words)


_SWITCH = _any_case(*values.SWITCHES)
_VALUES: dict[Any, Schema] = {
    **dict.fromkeys((str, values.Text, values.Line, shapes.AxisValue), _SCALAR),
    **dict.fromkeys((shapes.Glob, shapes.Folder, shapes.Mount), _SCALAR),
    values.Word: _text(r"\S+", "number", "boolean"),
    values.Name: {"type": "string"},
    values.Variable: _text(values.VARIABLE_NAME),
    values.Switch: _text(_SWITCH, "boolean"),
    values.Number: _text(r"\d+", "integer", minimum=0),
    values.Count: _text(r"0*[1-9]\d*", "integer", minimum=1),
    values.Limit: _text(_DURATION, "integer", minimum=1, examples=["90s", "45m", "2h30m"]),
    values.Megabytes: _text(rf"{_NUMBER} ?([kmgtKMGT][iI]?[bB]?)?", "number", minimum=0, examples=["64G"]),
    shapes.Gpus: _text(rf"\d+|{_any_case('all')}", "integer", minimum=0, examples=[1, "all"]),
    shapes.Ranks: _text(r"\d+|per-node|per-gpu", "integer", minimum=1, examples=["per-node", "per-gpu"]),
    shapes.Port: _text(r"\d+|\$.+", "integer", minimum=1, maximum=65535),
    shapes.Ulimit: _text(r"\d+|-1|unlimited", "integer", minimum=-1, examples=["unlimited"]),
    shapes.Experiments: _text(f"{_SWITCH}|{_DURATION}", "boolean", "integer"),
    shapes.Partitions: {"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR}]},
}


def pipeline_schema() -> Schema:
    definitions: Schema = {}
    top = _mapping(PipelineShape, definitions)
    stage = _schema(StageShape, definitions)
    matrix = _mapping(MatrixShape, definitions)
    matrix["additionalProperties"] = matrix["properties"].pop("matrix")["additionalProperties"]
    definitions["stage"]["properties"]["matrix"] = _or_null(matrix)
    stages = {"type": "object", "minProperties": 1, "additionalProperties": stage, **_free_keys()}
    top["properties"] |= {"defaults": _or_null(stage), "stages": stages}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "sgate pipeline",
        **top,
        "required": ["stages"],
        "definitions": definitions,
    }


def _schema(kind: Any, definitions: Schema) -> Schema:
    if kind in _VALUES:
        return _VALUES[kind]
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _annotated(arguments[0], arguments[1], definitions)
    if origin is dict:
        keys = {} if arguments[0] in (str, values.Name) else {"propertyNames": _keys(arguments[0])}
        return {"type": "object", "additionalProperties": _schema(arguments[1], definitions), **keys}
    if type(None) in arguments:
        return _or_null(_schema(arguments[0], definitions))
    if kind is Any:
        return {}
    name = kind.__name__.removesuffix("Shape").lower()
    if name not in definitions:
        definitions[name] = _mapping(kind, definitions)
    return {"$ref": f"#/definitions/{name}"}


def _annotated(kind: Any, validator: Any, definitions: Schema) -> Schema:
    if isinstance(validator, values.Choice):
        return _text(_any_case(*validator.choices), examples=list(validator.choices))
    if isinstance(validator, values.ShortForm):
        short = _text("|".join(BUILT_IN_CHECKS), examples=list(BUILT_IN_CHECKS))
        return {"anyOf": [short if kind is CheckShape else _SCALAR, _schema(kind, definitions)]}
    assert get_origin(kind) is list, f"{kind} needs a row in _VALUES"
    item = _schema(get_args(kind)[0], definitions)
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _mapping(shape: type[Shape], definitions: Schema) -> Schema:
    hints = get_type_hints(shape, include_extras=True, localns={})
    fields = shape.model_fields
    required = [name for name, field in fields.items() if field.is_required()]
    properties = {name: _schema(hints[name], definitions) for name in fields}
    return {
        "type": "object",
        "properties": {
            name: each if name in required else _or_null(each) for name, each in properties.items()
        },
        **({"required": required} if required else {}),
        **_free_keys(),
        "additionalProperties": False,
    }


def _keys(kind: Any) -> Schema:
    return {"anyOf": [_schema(kind, {}), {"const": "<<"}]}


def _free_keys() -> Schema:
    return {"patternProperties": {"^(x-|<<$)": {}}}


def _or_null(schema: Schema) -> Schema:
    """A key without a value counts as absent."""
    if "type" in schema:
        types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
        return {**schema, "type": list(dict.fromkeys([*types, "null"]))}
    choices, null = schema.get("anyOf", [schema]), {"type": "null"}
    return schema if null in choices else {"anyOf": [*choices, null]}
