"""What an import could not carry over, by line."""

from __future__ import annotations

import functools
import json
import re
from typing import Any

from sgate.model.errors import InputError
from sgate.pipeline.load import parse_pipeline

Keys = dict[str, Any]  # a part of the pipeline file. All its scalars are text


class Notes:
    def __init__(self) -> None:
        self._found: dict[tuple[int, str], None] = {}  # an ordered set: each branch repeats them
        self.undefined: dict[str, int] = {}  # variables, each with the first line that reads it

    def add(self, line: int, text: str) -> None:
        self._found[line, printable(text)] = None

    def failing_step(self, line: int, name: str, reason: str, original: str = "") -> Keys:
        """Takes the place of work that was not carried over, so that its job cannot pass without it."""
        self.add(line, f"{reason} A step that fails stands in its place.")
        message = escaped(printable(f"Not imported from line {line} of the matrix: {reason}"))
        comments = [f"# {printable(each)}".rstrip() for each in original.strip("\n").splitlines()]
        script = "\n".join([*comments, f'echo "{message}" >&2', "exit 1", ""])
        return {"name": harmless(name), "run": harmless(script)}

    def in_order(self) -> list[tuple[int, str]]:
        return sorted(self._found, key=lambda note: note[0])


def loads(keys: Keys) -> bool:
    """Whether a stage may hold these keys, by the pipeline reader's own rules."""
    return _loads(json.dumps({"stages": {"stage": keys if "steps" in keys else {"run": "true", **keys}}}))


@functools.lru_cache(maxsize=4096)
def _loads(pipeline: str) -> bool:
    try:
        return "${{" not in pipeline and bool(parse_pipeline(pipeline, "import"))
    except InputError:
        return False


def harmless(text: str) -> str:
    """Without what sgate would take for an expression."""
    return re.sub(r"\$\{(?=\{)", "${ ", text)


def escaped(literal: str) -> str:
    """For double quotes in bash."""
    return re.sub(r'([\\"`$])', r"\\\1", literal)


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def duration(seconds: float) -> str:
    """In minutes, as ci-demo counts."""
    return f"{seconds / 60:.0f}m" if seconds % 60 == 0 else f"{max(seconds, 1):.0f}s"
