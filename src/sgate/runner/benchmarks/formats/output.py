"""What all formats share: finding JSON among other lines, checking values, and telling sizes from names."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from sgate.protocol.benchmarks.records import Better, Measurement, Metric
from sgate.protocol.benchmarks.units import better_of
from sgate.runner.benchmarks.formats.errors import Unreadable

CUT_OFF = "Let the command run to its end, and send other output to standard error."
_DOCUMENT = re.compile(r'(?:\[\s*)?\{\s*"')
_MOST_BROKEN = 100  # each costs a pass over the text, for the number of its line
# A number that is a word, as in `copy-4k`, `BM_sort/1024` or `test_copy[64KiB]`, but not in `fp16`.
_SIZE = re.compile(r"(?<![^\W_])(?<!\d\.)(\d{1,15})(?:([kKmMgG])i?)?[bB]?(?![^\W_]|\.\d)")


class Row(NamedTuple):
    """A measurement, and the line that gave it."""

    line: int
    measurement: Measurement


def row(
    line: int,
    name: str,
    value: object,
    unit: str,
    curve: str = "",
    size: int | None = None,
    better: Better | None = None,
) -> Row:
    """Checks a value and its unit."""
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 <= value < 1e100:
        raise Unreadable(
            f"{quoted(name)} has the value {json.dumps(value)[:40]}",
            line,
            "A value must be a finite number, and not negative.",
        )
    better = better or better_of(unit)
    if not better:
        raise Unreadable(
            f"{quoted(name)} has the unit {quoted(unit)}, which is neither a time nor a rate",
            line,
            'Say which direction is better, with "better": "lower" or "higher" in the format `json`.',
        )
    return Row(line, Measurement(Metric(name, unit, better, curve, size), math.fabs(value)))


def quoted(text: object) -> str:
    """Some of the output, short enough for a message."""
    text = " ".join(str(text)[:1000].split())
    return f"'{text}'" if len(text) <= 160 else f"'{text[:157]}...'"


def size_in(name: str) -> tuple[str, int | None]:
    """The curve and size in a name that the user chose: `copy-*` and 4096 for `copy-4k`.

    The size is the first number with a unit, else the first of all.
    """
    found = list(_SIZE.finditer(name[:1000]))
    if not found:
        return "", None
    match = next((each for each in found if not each[0].isdigit()), found[0])
    power = " kmg".index((match[2] or " ").lower())
    return f"{name[: match.start()]}*{name[match.end() :]}", int(match[1]) * 1024**power


def documents(text: str, keys: str) -> Iterator[tuple[int, Any]]:
    """Each JSON object or list of objects in a text, with its first line.

    Broken JSON is an error if it has a key that the pattern `keys` matches. Else it is someone's log.
    """
    decoder, ours = json.JSONDecoder(strict=False), re.compile(f'"(?:{keys})"')
    line, counted, end, broken = 1, 0, 0, 0
    while found := _DOCUMENT.search(text, end):
        start = found.start()
        line, counted = line + text.count("\n", counted, start), start
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            end, broken = max(error.pos, found.end()), broken + 1
            rest = text[end : end + 200].partition("\n")[0]
            if ours.search(text, start, end + len(rest)) or broken > _MOST_BROKEN:
                cut = error.msg.startswith("Unterminated") or not text[end:].strip()
                problem = "is cut off" if cut else f"is broken at {quoted(rest)}"
                raise Unreadable(f"the JSON {problem}", error.lineno, CUT_OFF) from None
        except (RecursionError, ValueError):
            raise Unreadable("the JSON is nested too deeply, or has too long a number", line) from None
        else:
            yield line, document
