"""Checks a request against GitHub's own description of its API, `@octokit/openapi`.

Stricter than the description in one way: a parameter or property that it does not list is a fault.
"""

import json
import re
from functools import cache
from urllib.parse import unquote

from jsonschema import Draft4Validator

from tests.support.forges import installed


class InvalidRequestError(Exception):
    pass


def check_request(method, path, query, body):
    """Returns the operation's id and the path's parameters. `query` is a list of pairs."""
    operation, given = _find(method, path)
    described = [_expanded(each) for each in operation.get("parameters", [])]
    known = {(each["in"], each["name"]): each for each in described}
    values = {("path", name): value for name, value in given.items()}
    values |= {("query", name): value for name, value in query}
    for key, text in values.items():
        if key not in known:
            raise InvalidRequestError(f"no {key[0]} parameter {key[1]}")
        schema = known[key]["schema"]
        values[key] = int(text) if schema.get("type") == "integer" and text.isdecimal() else text
        _validate(values[key], schema)
        if key[1] == "since" and not re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", text):
            raise InvalidRequestError(f"{text} is not YYYY-MM-DDTHH:MM:SSZ")
    if absent := [key for key, each in known.items() if each.get("required") and key not in values]:
        raise InvalidRequestError(f"needs {absent}")
    wanted = operation.get("requestBody")
    if body is not None and not wanted:
        raise InvalidRequestError("takes no body")
    if body is not None or (wanted and wanted.get("required")):
        _validate(body, _expanded(wanted["content"]["application/json"]["schema"]))
    return operation["operationId"], {name: values["path", name] for name in given}


def as_described(method, path, answer):
    """Without the fields that the description does not list, so that no test passes by reading one."""
    responses = _find(method, path)[0]["responses"]
    content = _followed(responses.get("200") or responses.get("201") or {}).get("content")
    return _pruned(answer, content["application/json"]["schema"]) if content else answer


def _pruned(value, schema):
    schema = _followed(schema)
    if kinds := schema.get("oneOf"):
        return _pruned(value, _fitting(value, kinds))
    if isinstance(value, list):
        return [_pruned(each, schema["items"]) for each in value]
    if isinstance(value, dict):
        listed = _properties(schema)
        return {name: _pruned(each, listed[name]) for name, each in value.items() if name in listed}
    return value


def _fitting(value, kinds):
    """The kind that has the value's `type`, or else the first."""
    named = value.get("type") if isinstance(value, dict) else None
    return next(
        (each for each in kinds if named in _properties(each).get("type", {}).get("enum", ())), kinds[0]
    )


def _properties(schema):
    schema = _followed(schema)
    parts = [schema.get("properties", {}), *map(_properties, schema.get("allOf", ()))]
    return {name: each for part in parts for name, each in part.items()}


def _followed(schema):
    if "$ref" not in schema:
        return schema
    _, _, kind, name = schema["$ref"].split("/")
    return _description()["components"][kind][name]


@cache
def _description():
    return json.loads(installed("openapi.json").read_bytes())


@cache
def _templates():
    """Those with a fixed word come before those with a parameter in its place."""
    paths = _description()["paths"]
    return sorted((path.split("/") for path in paths), key=lambda parts: ["{" in part for part in parts])


@cache
def _find(method, path):
    for template in _templates():
        parts = path.split("/", len(template) - 1 if "matching-refs" in template else -1)  # a ref has slashes
        pairs = list(zip(template, parts, strict=False))
        fits = all(want == part or (want.startswith("{") and part) for want, part in pairs)
        operation = _description()["paths"]["/".join(template)].get(method.lower())
        if fits and operation and len(template) == len(parts):
            return operation, {want[1:-1]: unquote(part) for want, part in pairs if want.startswith("{")}
    raise InvalidRequestError("no such operation")


def _expanded(schema, branch=False):
    """OpenAPI 3.0's dialect as JSON Schema. A branch of `oneOf` may list only some properties."""
    if isinstance(schema, list):
        return [_expanded(each, branch) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _expanded(_followed(schema))
    partial = "properties" in schema
    result = {key: _expanded(value, partial and key in ("oneOf", "anyOf")) for key, value in schema.items()}
    if result.get("nullable") is True and "type" in result:
        result["type"] = [result["type"], "null"]
    if partial and not branch:
        result.setdefault("additionalProperties", False)
    return result


def _validate(value, schema):
    for error in Draft4Validator(schema).iter_errors(value):
        raise InvalidRequestError(f"{error.json_path}: {error.message[:300]}")
