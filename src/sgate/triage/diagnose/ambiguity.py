"""Tells whether an error may as well be the set-up's as the code's, which one log cannot settle."""

from __future__ import annotations

import re

from sgate.host.scan.patterns import any_of, compiled
from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.locations import is_a_librarys
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.own_errors import points_outside_the_code

OF_LOGIC = compiled(r"\b(?:Type|Key|Index|Name|UnboundLocal|ZeroDivision|Syntax|Indentation)Error")

_TRACEBACK_LINES = 80
_BUILD_LINES = 200
_ANOTHER_PYTHONS = "SyntaxError: invalid syntax"  # as an old version says of newer code
_OF_THE_SYSTEM = compiled(r"\b(?:OS|IO|Import|Environment)E(?:rror|xception)|^CMake Error|configure: error")
_FRAME = compiled(r'\s*File "([^"]+)", line \d+(?:, in (\S+))?')
_TRACEBACK = compiled(r"\s*Traceback ")
_PLACE = compiled(r"\s*(?:--> |file://)?(\S+?)(?::\d+|\(\d+,)")
_TAKES_INPUT = any_of(
    r"\bsys\.argv\[|\bos\.environ\b|\bis_available\(|\b(?:exists|is_?file|is_?dir)\(",
    r"\b(?:loads?|loadtxt|read_\w+|from_pretrained|json)\(",
)
_INSTALLS_A_PACKAGE = compiled(r"subprocess-exited-with-error|gyp ERR! |Failed to build gem native")
_MAY_BE_THE_CHANGES = any_of(
    r"No module named '\w+\.|Cannot find module '\.",  # a part of a package that was moved
    r"\.sh: line \d+: (?:syntax error|unexpected EOF)",
)


def may_be_code_or_set_up(case: Case, match: Match) -> bool:
    """Whether the error's words or its place leave open which of the two is at fault."""
    if match.category is Category.CONFIG:
        return bool(_MAY_BE_THE_CHANGES.search(match.text))
    if match.category is not Category.CODE or case.in_failed_test(match.index):
        return False
    if match.kind not in (kinds.EXCEPTION, kinds.ASSERTION, kinds.BUILD, kinds.COMPILE):
        return False
    frames = _frames(case, match.index)
    return (
        _speaks_of_the_set_up(match)
        or _is_in_a_dependency(case, match, frames)
        or _fails_on_input(case, frames)
    )


def _speaks_of_the_set_up(match: Match) -> bool:
    if match.text.endswith(_ANOTHER_PYTHONS):
        return True
    is_a_tests = match.kind == kinds.ASSERTION and "AssertionError" not in match.text
    if is_a_tests or match.kind == kinds.COMPILE or OF_LOGIC.search(match.text):
        return False
    return bool(_OF_THE_SYSTEM.search(match.text)) or points_outside_the_code(match.text)


def _frames(case: Case, index: int) -> list[tuple[int, re.Match[str]]]:
    """The frames of the Python traceback that ends at this line, the outermost first."""
    headings = case.log.starting(_TRACEBACK, range(index - _TRACEBACK_LINES, index))
    return case.log.starting(_FRAME, range(headings[-1][0], index)) if headings else []


def _is_in_a_dependency(case: Case, match: Match, frames: list[tuple[int, re.Match[str]]]) -> bool:
    """Whether another's code failed to compile, install or import, as it does with the wrong versions."""
    if any(frame[2] == "<module>" and _is_imported_library(frame[1]) for _, frame in frames):
        return True
    if case.log.holding(_INSTALLS_A_PACKAGE, range(match.index - _BUILD_LINES, match.index)):
        return True
    places = case.log.starting(_PLACE, range(match.index - 1, match.index + 2))
    return not frames and any(is_a_librarys(place[1]) for _, place in places)


def _is_imported_library(path: str) -> bool:
    return is_a_librarys(path) and not path.endswith("__main__.py") and "/bin/" not in path


def _fails_on_input(case: Case, frames: list[tuple[int, re.Match[str]]]) -> bool:
    """Whether the project's innermost statement reads an argument, a variable or a file."""
    own = [index for index, frame in frames if not is_a_librarys(frame[1])]
    return bool(own and _TAKES_INPUT.search(case.log.texts[own[-1] + 1]))
