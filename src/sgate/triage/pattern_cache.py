"""Keeps compiled regular expressions on disk. Compiling them anew would be a quarter of a triage's time.

Python offers no public way to do that: a pickled expression is compiled again. Where its private one is not
as expected, `re.compile` serves.
"""

from __future__ import annotations

import importlib
import marshal
import re
import sys
from array import array
from collections.abc import Iterator
from contextlib import contextmanager

from sgate.host.scan import patterns
from sgate.triage.cache import CacheFile

_KEPT_PATTERNS = 5_000
_PARSER, _COMPILER = (
    ("re._parser", "re._compiler") if sys.version_info >= (3, 11) else ("sre_parse", "sre_compile")
)

_Program = tuple[int, bytes, int, dict[str, int]]  # flags, code, the number of groups, and their names


@contextmanager
def cached_patterns() -> Iterator[None]:
    """Within this, `patterns.compiled` uses what earlier calls of sgate compiled, and adds to it."""
    file = CacheFile("patterns", [sys.version.encode(), sys.byteorder.encode()])
    stored = file.read()
    programs: dict[str, _Program] = marshal.loads(stored) if stored else {}
    count = len(programs)

    def compile_or_load(pattern: str) -> re.Pattern[str]:
        try:
            program = programs.get(pattern) or _program_of(pattern)
            loaded = _loaded(pattern, program)
        except Exception:  # `re.compile` raises it again if the fault is the pattern's
            return re.compile(pattern)
        programs[pattern] = program
        return loaded

    patterns.compiler = compile_or_load
    try:
        yield
    finally:
        patterns.compiler = re.compile
        if len(programs) > count:
            file.write(marshal.dumps(dict(list(programs.items())[-_KEPT_PATTERNS:])))


def _program_of(pattern: str) -> _Program:
    parsed = importlib.import_module(_PARSER).parse(pattern, 0)
    code = array("I", importlib.import_module(_COMPILER)._code(parsed, 0))
    return int(parsed.state.flags), code.tobytes(), parsed.state.groups - 1, parsed.state.groupdict


def _loaded(pattern: str, program: _Program) -> re.Pattern[str]:
    flags, code, groups, numbers = program
    names = {number: name for name, number in numbers.items()}
    by_number = tuple(map(names.get, range(groups + 1)))
    engine = importlib.import_module("_sre")
    loaded: re.Pattern[str] = engine.compile(
        pattern, flags, array("I", code).tolist(), groups, numbers, by_number
    )
    return loaded
