"""Finds the notices in a log: warnings and info lines, whose words may sound like those of an error."""

from __future__ import annotations

from sgate.host.scan.patterns import any_of, compiled
from sgate.triage.parse.log import Log

PYTHON_WARNING = compiled(r":\d+: \w*Warning: ")
_LEVEL = r"\b(?:WARN(?:ING)?|[Ww]arning|DEBUG(?! util\.py))\b"  # mock logs all output as "DEBUG util.py"
_WARNING = any_of(rf"^(?!.*(?:NCCL WARN|ERROR)).{{0,60}}?{_LEVEL}|^W: ", PYTHON_WARNING.pattern)
_NOTICE = any_of(
    r"^(?!.*(?:NCCL WARN|ERROR|FATAL))(?:(?![Ee]rror|Exception|[Ff]atal|FAIL).){0,120}?"
    rf"(?:{_LEVEL}|<(?:info|debug)>)",
    r"^\[?[IW]\d{3,4} |^(?:\S+ \S+: )?[IW] \S+:\d+\] ",  # glog
    r"\[W[ :](?:\d|onnxruntime)",
    r"\bNCCL INFO |^(?:Note|NOTE|NOTICE): ",
    PYTHON_WARNING.pattern,
)
_CALLS_WARN = compiled(r"  (?:\w+\.)*\w*warn\w*\(")
_R_WARNINGS = compiled(r"(?:In addition: )?Warning messages?:")
_R_DETAIL = compiled(r"In |\s+\S")
BOX_EDGE = compiled(r"-{60}(?:-{14})?$")  # Open MPI's
_BOXED_WARNING = compiled(
    r"WARNING: |By default, for Open MPI|No OpenFabrics connection|The library attempted to open"
    r"|A process has executed an operation involving a call|\[\[\d+,\d+\],\d+\]: A high-performance"
    r"|PMIx was unable to find a usable compression|A requested component was not found"
)
_LONGEST = 30


def is_warning(text: str) -> bool:
    """Whether the line has a warning's label near its start."""
    return bool(_WARNING.search(text))


def is_in_notice(log: Log, index: int) -> bool:
    """Whether the line is a notice, or continues one of several lines."""
    return bool(_NOTICE.search(log.texts[index])) or any(
        continues(log, index) for continues in (_continues_python, _continues_r, _continues_box)
    )


def _continues_python(log: Log, index: int) -> bool:
    """Whether the line is more of a warning's text, or the line of source that Python prints below it."""
    above = log.holding(PYTHON_WARNING, range(index - _LONGEST, index))
    if not above:
        return False
    start = above[-1][0]
    if index == start + 1 and log.texts[index].startswith("  "):
        return True
    calls = log.starting(_CALLS_WARN, range(start + 1, start + _LONGEST))
    return (
        bool(calls)
        and index <= calls[0][0]
        and not log.holding(PYTHON_WARNING, range(start + 1, calls[0][0]))
        and not (log.texts[start + 1].startswith("  ") and calls[0][0] > start + 1)
    )


def _continues_r(log: Log, index: int) -> bool:
    above = log.starting(_R_WARNINGS, range(index - _LONGEST, index))
    if not above:
        return False
    details = log.lines[above[-1][0] + 2 : index + 1]  # the first line after the heading is one in any form
    return all(line.rank or _R_DETAIL.match(line.text) for line in details)  # "2: " reads as a rank


def _continues_box(log: Log, index: int) -> bool:
    edge = box_above(log, index)
    return edge is not None and bool(_BOXED_WARNING.match(log.texts[edge + 1]))


def box_above(log: Log, index: int) -> int | None:
    """The index of the nearest edge of a box above the line, or None."""
    edges = log.starting(BOX_EDGE, range(index - _LONGEST, index))
    return edges[-1][0] if edges else None
