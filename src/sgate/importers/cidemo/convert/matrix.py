"""Merges the stages of similar branches into one stage with a matrix."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any

from sgate.importers.cidemo.convert.output import Keys
from sgate.pipeline.matrix import MAX_JOBS, Cell
from sgate.pipeline.names import job_name


class NotAMatrix(Exception):
    """The branches differ in a way that one matrix cannot express."""


def matrix_of(cells: Sequence[Cell]) -> tuple[Keys, list[Cell]]:
    """The `matrix` with just these cells, and the cells with only the axes that differ. Raises NotAMatrix."""
    axes = {axis: list(dict.fromkeys(cell[axis] for cell in cells)) for axis in cells[0]}
    axes = {axis: values for axis, values in axes.items() if len(values) > 1}
    own = [{axis: cell[axis] for axis in axes} for cell in cells]
    if (
        len({job_name("stage", *cell.values()) for cell in own}) < len(cells)
        or math.prod(map(len, axes.values())) > min(MAX_JOBS, 2 * len(cells))
        or any(not re.fullmatch(r"(?!(in|ex)clude$|x-)[\w-]+", axis) for axis in axes)
        or any("$" in value or not value for values in axes.values() for value in values)
    ):
        raise NotAMatrix
    present = {tuple(cell.values()) for cell in own}
    possible = itertools.product(*axes.values())
    missing = [dict(zip(axes, values, strict=True)) for values in possible if values not in present]
    return {**axes, **({"exclude": missing} if missing else {})}, own


def template_of(values: Sequence[Any], cells: Sequence[Cell]) -> Any:
    """The value with `${{ matrix.AXIS }}` that becomes each of `values` in its cell. Raises NotAMatrix."""
    first = values[0]
    if all(value == first for value in values):
        return first
    if all(isinstance(value, str) for value in values):
        return _text_template(values, cells)
    if all(isinstance(value, dict) and value.keys() == first.keys() for value in values):
        return {key: template_of([value[key] for value in values], cells) for key in first}
    if all(isinstance(value, list) and len(value) == len(first) for value in values):
        return [template_of(column, cells) for column in zip(*values, strict=True)]
    raise NotAMatrix


def _text_template(texts: Sequence[str], cells: Sequence[Cell]) -> str:
    template, offsets = "", [0] * len(texts)
    while (chars := {text[at : at + 1] for text, at in zip(texts, offsets, strict=True)}) != {""}:
        rows = list(zip(texts, offsets, cells, strict=True))
        axes = (axis for axis in cells[0] if all(text.startswith(cell[axis], at) for text, at, cell in rows))
        if axis := next(axes, None):
            template += f"${{{{ matrix.{axis} }}}}"
            offsets = [at + len(cell[axis]) for _, at, cell in rows]
        elif len(chars) == 1:
            template += chars.pop()
            offsets = [at + 1 for at in offsets]
        else:
            raise NotAMatrix
    return template
