"""Keeps large outputs out of the database.

A job's outputs recur in its attempt, its product and the set-up of each job that needs it. Large ones lie
once in the run's folder instead, until gc removes that.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TypeVar, cast

from sgate.model.run import Attempt, JobRun, Product, Setup
from sgate.protocol import private
from sgate.protocol.files import read_plain, write_atomically
from sgate.store.database import Database
from sgate.store.home import Home

Record = TypeVar("Record", bound=JobRun | Attempt)
Change = Callable[[dict[str, str]], dict[str, str]]
_INLINE_BYTES = 4096
_DIGEST = ""  # the only key of outputs that were set aside. No variable has this name


class LargeOutputs:
    """Takes large outputs out of a record before it is stored, and puts them back when it is read."""

    def __init__(self, database: Database) -> None:
        self._database, self._home = database, Home(database.path.parent)

    def set_aside(self, run_id: int, record: Record) -> Record:
        def change(outputs: dict[str, str]) -> dict[str, str]:
            if len(text := json.dumps(outputs).encode()) <= _INLINE_BYTES:
                return outputs
            path = self._home.outputs(run_id) / _name_of(text)
            if not path.exists():
                private.make_folder(path.parent)
                write_atomically(path, text)
            return {_DIGEST: path.name}

        return cast(Record, _changed(record, change))

    def fill(self, run_id: int, record: Record) -> Record | None:
        """The record with its outputs. None if those are damaged, or gone without gc's doing."""

        def change(outputs: dict[str, str]) -> dict[str, str]:
            if not re.fullmatch("[0-9a-f]{32}", name := outputs.get(_DIGEST, "")):
                return outputs
            is_collected = self._database.execute("SELECT 1 FROM runs WHERE id = ? AND collected", run_id)
            path = self._home.outputs(run_id) / name
            return {} if is_collected and not path.exists() else _read(path, path.stat().st_mtime_ns)

        try:
            return cast(Record, _changed(record, change))
        except (FileNotFoundError, ValueError):
            return None


def _name_of(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:32]


@lru_cache(maxsize=16)  # so that all the jobs that need one share its outputs in memory
def _read(path: Path, _modified: int) -> dict[str, str]:
    if _name_of(text := read_plain(path)) != path.name:
        raise ValueError(f"{path} is damaged")
    return dict(json.loads(text))


def _changed(record: JobRun | Attempt, change: Change) -> JobRun | Attempt:
    """The record with `change` applied to each of its sets of outputs."""

    def of_product(product: Product) -> Product:
        return replace(product, outputs=change(product.outputs)) if product.outputs else product

    def of_setup(setup: Setup | None) -> Setup | None:
        if not setup or not any(each.product.outputs for each in setup.inputs):
            return setup
        inputs = tuple(replace(each, product=of_product(each.product)) for each in setup.inputs)
        return replace(setup, inputs=inputs, variables=change(setup.variables))

    if isinstance(record, Attempt):
        if not (result := record.result) or not result.outputs:
            return record
        return replace(record, result=replace(result, outputs=change(result.outputs)))
    parts = record.product and of_product(record.product), of_setup(record.setup), of_setup(record.base_setup)
    if parts[0] is record.product and parts[1] is record.setup and parts[2] is record.base_setup:
        return record
    return replace(record, product=parts[0], setup=parts[1], base_setup=parts[2])
