"""Fills in `${{ matrix.AXIS }}` at load, and `${{ needs.STAGE.KEY }}` once the needed job has run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sgate.model.errors import InputError
from sgate.model.suggestions import closest, suggest
from sgate.pipeline.names import job_name
from sgate.protocol.work import Work
from sgate.yamlfile.node import Items, Table, YamlNode, is_extension_key

_MATRIX = re.compile(r"\$\{\{\s*matrix\.([^\s{}]+)\s*\}\}")
_NEEDS = re.compile(r"\$\{\{\s*needs\.([^{}]+)\.(\w+)\s*\}\}")
_ANY = re.compile(r"\$\{\{(.*?)(\}\}|$)", re.MULTILINE)


def with_cell(node: YamlNode, cell: Mapping[str, str], path: tuple[Any, ...] = ()) -> Any:
    """A copy of the node's value, with a matrix cell's values filled in.

    Any other expression is reported as an error, except `needs` in an image, which is filled in later. `path`
    holds the keys that lead to the node.
    """
    value = node.value
    if isinstance(value, Table | Items):
        return type(value)(
            (key, item if _is_plain(key, item) else with_cell(node.at(key), cell, (*path, key)), line)
            for key, item, line in value.rows()
        )
    text = filled_in(value, cell)
    is_image = path[-1:] == ("image",) and path[-2:-1] != ("env",)
    for match in _ANY.finditer(_NEEDS.sub("", text) if is_image else text):
        node.error(f"{match[0]!r} cannot be filled in. {_fix_for(match, cell)}", near=match[0])
        node.errors.bad_values.add(text)
    return text


def filled_in(text: str, cell: Mapping[str, str]) -> str:
    """The text with a cell's values filled in. Expressions that name other axes stay."""
    return _MATRIX.sub(lambda match: cell.get(match[1], match[0]), text)


def _is_plain(key: str | int, value: Any) -> bool:
    """Whether the entry needs no filling in."""
    return value is None or (isinstance(value, str) and "${{" not in value) or is_extension_key(str(key))


def _fix_for(expression: re.Match[str], cell: Mapping[str, str]) -> str:
    scope, _, name = expression[1].strip().partition(".")
    if not expression[2]:
        return "Close it with '}}'."
    if scope == "matrix":
        missing = f"The cell has no value for {name!r}. {suggest(name, cell)}"
        return missing if cell else "No matrix applies here."
    if scope == "needs":
        return "Only an image may use ${{ needs.STAGE.KEY }}; steps get the output as the variable $KEY."
    if scope in ("env", "params", "secrets", "vars", "inputs"):
        return f"Steps get it as a variable: write ${name}."
    if near := closest(expression[1].strip(), [f"matrix.{axis}" for axis in cell]):
        return f"Did you mean '${{{{ {near[0]} }}}}'?"
    return "There are only ${{ matrix.AXIS }} and, in an image, ${{ needs.STAGE.KEY }}."


def needed_by_images(work: Work) -> list[tuple[str, str]]:
    """Each `needs` expression in the work's images, with the stage or job that it names."""
    return [(match[0], job_name(match[1])) for image in work.images for match in _NEEDS.finditer(image)]


def with_needs(work: Work, outputs: Mapping[str, Mapping[str, str]]) -> Work:
    """The work with its images filled in. `outputs` maps stage and job names to what they output."""

    def output(match: re.Match[str]) -> str:
        source, key = job_name(match[1]), match[2]
        if value := outputs.get(source, {}).get(key):
            return value
        near = "".join(f" Did you mean {name!r}?" for name in closest(key, outputs.get(source, {})))
        fix = f'Add a step there with: echo "{key}=..." >> "$SGATE_OUTPUT"'
        raise InputError(f"The image uses {match[0]}, but {source} did not output {key}.{near} {fix}")

    def filled(image: str | None) -> str | None:
        return image and _NEEDS.sub(output, image)

    return replace(
        work,
        image=filled(work.image),
        steps=tuple(replace(step, image=filled(step.image)) for step in work.steps),
        services=tuple(replace(service, image=filled(service.image)) for service in work.services),
        benchmark=work.benchmark and replace(work.benchmark, image=filled(work.benchmark.image)),
    )
