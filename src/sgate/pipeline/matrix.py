"""Expands a stage's `matrix` into cells, each of which becomes a job."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

from sgate.model.suggestions import suggest
from sgate.pipeline.shapes import MatrixShape
from sgate.yamlfile.node import MAX_VALUES, Table, YamlNode, is_extension_key
from sgate.yamlfile.shape import mismatch, validate

MAX_JOBS = 10_000  # of one matrix, and of the whole pipeline

Cell = dict[str, str]  # a value for each axis


class Matrix(NamedTuple):
    """An expanded matrix. A cell may have more keys than `axes`, which `include` added."""

    axes: frozenset[str]
    cells: list[Cell]


NO_MATRIX = Matrix(frozenset(), [{}])


def read_matrix(node: YamlNode) -> Matrix | None:
    """Expands the matrix at `node`. None if errors, which it records, leave the cells unknown."""
    if not isinstance(node.value, Table):
        node.error(f"matrix: {mismatch('a mapping from each axis to its values', node.value)}")
        return None
    shape, node = validate(MatrixShape, node.with_value(_with_axes_gathered(node.value, node.line)))
    axes = shape.matrix
    if node.bad_keys or not _are_usable(axes, node.at("matrix")):
        return None
    if math.prod(map(len, axes.values())) * len(shape.exclude + shape.include) > MAX_VALUES:
        node.error("The matrix has too many cells for so long an 'exclude' or 'include'. Split the stage.")
        return None
    cells = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()) if axes]
    for index, entry in enumerate(shape.exclude):
        _check_exclusion(entry, axes, node.at("exclude", index))
        cells = [cell for cell in cells if not all(cell.get(axis) in entry[axis] for axis in entry)]
    cells = _with_included(cells, shape)
    if not cells:
        node.error("The matrix has no cell, so the stage would never run. Add values or exclude less.")
        return None
    return Matrix(frozenset(axes or itertools.chain(*cells)), cells)


def _with_axes_gathered(matrix: Table, line: int) -> Table:
    """The matrix in the form of MatrixShape, with its axes under one key."""
    lists = ("exclude", "include")
    axes = Table(row for row in matrix.rows() if row[0] not in lists and not is_extension_key(row[0]))
    return Table([("matrix", axes, line), *(row for row in matrix.rows() if row[0] in lists)])


def _are_usable(axes: dict[str, list[str]], node: YamlNode) -> bool:
    if (count := math.prod(map(len, axes.values()))) > MAX_JOBS:
        node.error(f"The matrix has {count:,} cells; the limit is {MAX_JOBS:,}. Use fewer axes or values.")
        return False
    for axis, values in axes.items():
        if not values:
            node.at(axis).error(f"The axis {axis!r} has no values. Add some, or remove it.")
    return all(axes.values())


def _check_exclusion(entry: dict[str, list[str]], axes: dict[str, list[str]], node: YamlNode) -> None:
    for axis, values in entry.items():
        if axis not in axes:
            node.at(axis).error(f"exclude: {axis!r} is not an axis. {suggest(axis, axes)}")
            continue
        for value in values:
            if value not in axes[axis]:
                node.at(axis).error(f"exclude: {axis} is never {value!r}. {suggest(value, axes[axis])}")


def _with_included(cells: list[Cell], shape: MatrixShape) -> list[Cell]:
    """Applies `include`: an entry extends the cells that agree with it on the axes, or is a new cell."""
    added = []
    for entry in shape.include:
        on_axes = {axis: entry[axis] for axis in shape.matrix if axis in entry}
        agreeing = [cell for cell in cells if on_axes.items() <= cell.items()]
        for cell in agreeing:
            cell.update(entry)
        if not agreeing:
            added.append(on_axes | entry)
    return cells + added
