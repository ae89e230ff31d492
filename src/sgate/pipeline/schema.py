"""The JSON Schema of sgate.yml for editors, which pydantic generates from the shapes.

A value type that takes only some texts carries its own schema, in `yamlfile/values.py` or `shapes.py`.
"""

from __future__ import annotations

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from sgate.pipeline.shapes import MatrixShape, PipelineShape, StageShape
from sgate.yamlfile.values import ANY_SCALAR, JsonSchema

_UNCHECKED_KEYS = {"patternProperties": {"^(x-|<<$)": dict[str, Any]()}}  # extension keys, and YAML's merge


def pipeline_schema() -> JsonSchema:
    """The schema of a whole file, in draft 7. The loader's three passes each have a shape, joined here."""
    top, stage, matrix = (
        shape.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_EditorSchema)
        for shape in (PipelineShape, StageShape, MatrixShape)
    )
    definitions = top.pop("$defs") | stage.pop("$defs") | {"stage": stage}
    for mapping in (top, matrix, *definitions.values()):  # older pydantic adds these after the generator
        mapping.pop("title", None)
        mapping.pop("description", None)
    # In the file, the axes stand beside `exclude` and `include`.
    matrix["additionalProperties"] = matrix["properties"].pop("matrix")["additionalProperties"]
    stage["properties"]["matrix"] = _or_null(matrix)
    a_stage = {"$ref": "#/definitions/stage"}
    stages = {"type": "object", "minProperties": 1, "additionalProperties": a_stage, **_UNCHECKED_KEYS}
    top["properties"] |= {"defaults": _or_null(a_stage), "stages": stages}
    top |= {"required": ["stages"], "definitions": definitions}
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "sgate pipeline", **top}


class _EditorSchema(GenerateJsonSchema):
    """Pydantic's generator, for a file as an editor's YAML parser reads it.

    It leaves out titles, docstrings and defaults, which are written for this code and not for its users.
    """

    def str_schema(self, schema: Any) -> JsonSchema:
        return dict(ANY_SCALAR)

    def nullable_schema(self, schema: Any) -> JsonSchema:
        return _or_null(self.generate_inner(schema["schema"]))

    def default_schema(self, schema: Any) -> JsonSchema:
        return self.nullable_schema(schema)  # a key without a value counts as absent

    def dict_schema(self, schema: Any) -> JsonSchema:
        keys = self.generate_inner(schema["keys_schema"])
        values = self.generate_inner(schema.get("values_schema", {"type": "any"}))
        names = {"propertyNames": {"anyOf": [keys, {"const": "<<"}]}} if "pattern" in keys else {}
        return {"type": "object", "additionalProperties": values, **names}

    def model_schema(self, schema: Any) -> JsonSchema:
        return {**self.generate_inner(schema["schema"]), **_UNCHECKED_KEYS, "additionalProperties": False}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def normalize_name(self, name: str) -> str:
        return super().normalize_name(name).removesuffix("Shape").lower()


def _or_null(schema: JsonSchema) -> JsonSchema:
    if "type" in schema:
        types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
        return {**schema, "type": list(dict.fromkeys([*types, "null"]))}
    choices, null = schema.get("anyOf", [schema]), {"type": "null"}
    return schema if null in choices else {"anyOf": [*choices, null]}
