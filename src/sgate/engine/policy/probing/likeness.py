"""Tells whether a failure at some commit is the bad commit's, may be, or is of another sort.

Words alone cannot decide. A step's output changes with most commits, and messages get reworded.
"""

from __future__ import annotations

import re

from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.records import TestResult
from sgate.protocol.testing.similarity import resembles

_STEP_NAME = re.compile(r"^Step '.*'")  # it changes with the step's first words
_NUMBERS = re.compile(r"\b(g?[0-9a-f]{7,}|\d\w*)\b")  # with commits' hashes
# Signs of how far the code got: that it was not built or loaded, make's target, or the type of an exception.
_SIGNS = re.compile(
    r"(?<![\w./-])(?:build(?:s|ing)?|compil\w+|linker)(?![\w/-]|\.\w)"
    r"|(?<=[\d_)]: )(?:fatal )?error\b|ld returned|undefined reference|cmake error|no rule to make"
    r"|syntax error|no module|no such file|(?::|command) not found"
    r"|[\w.-]+\] error|\b(?!assertion)\w+(?:error|exception)\b",
    re.IGNORECASE,
)
_ALARMS = frozenset({"error", "fatal", "missing", "broken", "cannot"})


def is_alike(failure: TestResult, at_bad: TestResult) -> bool:
    """Whether a failure is the bad commit's, which may have gained words since, as when more has broken."""
    own, theirs = _words(failure), _words(at_bad)
    if not own:  # only the step and its exit code tell then, so their numbers count
        return resembles(failure.signature, at_bad.signature) and failure.statement == at_bad.statement
    statements = {_STEP_NAME.sub("", each.statement) for each in (failure, at_bad)}
    return (own <= theirs and len(statements) == 1) or resembles(failure.symptom, at_bad.symptom)


def words_lacked(failure: TestResult, at_bad: TestResult) -> int | None:
    """How many of the bad commit's words a failure lacks: none if it is alike, else one at least.

    None if it is of another sort, as when the step fails in its build or ends with another exit code.
    """
    if is_alike(failure, at_bad):
        return 0
    own, theirs = _words(failure), _words(at_bad)
    is_unrelated = own.isdisjoint(theirs) and (not (own and theirs) or own & _ALARMS)
    return None if is_unrelated or _sort(failure) != _sort(at_bad) else max(len(theirs - own), 1)


def _words(failure: TestResult) -> set[str]:
    return set(re.findall(r"\w+", _NUMBERS.sub("", failure.signature).casefold()))


def _sort(failure: TestResult) -> object:
    ending = failure.statement if failure.test == PROCESS else ""
    return failure.kind, ending, set(_SIGNS.findall(failure.signature.casefold()))
