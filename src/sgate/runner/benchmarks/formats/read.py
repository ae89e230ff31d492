"""Turns the output of one run of a benchmark's command into measurements."""

from __future__ import annotations

import re

from sgate.protocol.benchmarks.records import Measurement
from sgate.runner.benchmarks.formats import plain_json
from sgate.runner.benchmarks.formats.errors import Unreadable

MAX_OUTPUT_BYTES = 64 << 20
MAX_METRICS = 2000
MAX_NAME = 500

_FORMATS = {"json": plain_json}
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]|\ufeff")


def read_measurements(format_name: str, output: bytes) -> list[Measurement]:
    """The measurements in the output's order: at least one, and no two of one name.

    Raises `Unreadable` or `WrongResult`. A caller need not read more than `MAX_OUTPUT_BYTES` + 1 bytes.
    """
    if len(output) > MAX_OUTPUT_BYTES:
        raise Unreadable(f"it is larger than {MAX_OUTPUT_BYTES >> 20} MiB", fix="Print less.")
    reader = _FORMATS[format_name]
    found = [each.measurement for each in reader.read(_COLOUR.sub("", output.decode(errors="replace")))]
    if not found:
        raise Unreadable(f"it holds no metric in the format `{format_name}`", fix=reader.USAGE)
    return found
