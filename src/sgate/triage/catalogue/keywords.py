"""Finds the fixed text that a regular expression cannot match without.

Logs are searched for these keywords, which every engine does fast and alike; the expression itself
then runs on few lines.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterable
from typing import Any

# Python offers no public parser for its own expressions.
_parser = importlib.import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")

MIN_LENGTH = 3
_RARE_LENGTH = 12  # more text than this makes a keyword no rarer
_MAX_SPELLINGS = 24

_Node = tuple[Any, Any]
_Texts = frozenset[str]
_EMPTY = frozenset({""})


def keywords_of(pattern: str) -> tuple[str, ...]:
    """Lower-case texts of which every match holds one; none if the pattern has too little fixed text."""
    best = _required(_parser.parse(pattern))
    if min(map(len, best)) < MIN_LENGTH:
        return ()
    return tuple(sorted(text for text in best if not any(other in text for other in best - {text})))


def _required(nodes: Iterable[_Node]) -> _Texts:
    """The rarest set of texts of which every match of this sequence holds one."""
    choices = []
    run = _EMPTY
    for node in nodes:
        choices.append(run)
        spellings = _spellings(node)
        if spellings is None:
            choices.append(_required_within(node))
            run = _EMPTY
        else:
            run = spellings if len(run) * len(spellings) > _MAX_SPELLINGS else _joined(run, spellings)
    return max([*choices, run], key=_rarity)


def _required_within(node: _Node) -> _Texts:
    operator, argument = node
    if operator.name == "SUBPATTERN":
        return _required(argument[-1])
    if operator.name == "BRANCH":
        return frozenset().union(*map(_required, argument[1]))
    if operator.name.endswith("_REPEAT") and argument[0] > 0:
        return _required(argument[2])
    return _EMPTY


def _spellings(node: _Node) -> _Texts | None:
    """Every text that the node can match, if these are few."""
    operator, argument = node
    if operator.name == "LITERAL":
        return frozenset({chr(argument).lower()}) if argument < 128 or _is_caseless(argument) else None
    if operator.name in ("AT", "ASSERT", "ASSERT_NOT"):
        return _EMPTY
    if operator.name == "SUBPATTERN":
        return _spellings_of_all(argument[-1])
    if operator.name == "IN":
        return _union(map(_spellings, argument))
    if operator.name == "BRANCH":
        return _union(map(_spellings_of_all, argument[1]))
    if operator.name.endswith("_REPEAT") and argument[1] <= 8:
        low, high, repeated = argument
        return _union(_spellings_of_all(list(repeated) * count) for count in range(low, high + 1))
    return None


def _is_caseless(code_point: int) -> bool:
    # The engines fold the case of ASCII only.
    return chr(code_point).lower() == chr(code_point).upper()


def _spellings_of_all(nodes: Iterable[_Node]) -> _Texts | None:
    run = _EMPTY
    for node in nodes:
        spellings = _spellings(node)
        if spellings is None or len(run) * len(spellings) > _MAX_SPELLINGS:
            return None
        run = _joined(run, spellings)
    return run


def _union(parts: Iterable[_Texts | None]) -> _Texts | None:
    texts: set[str] = set()
    for part in parts:
        if part is None:
            return None
        texts |= part
    return frozenset(texts) if len(texts) <= _MAX_SPELLINGS else None


def _joined(starts: _Texts, ends: _Texts) -> _Texts:
    return frozenset(start + end for start in starts for end in ends)


def _rarity(texts: _Texts) -> tuple[int, int, int]:
    shortest = min(map(len, texts))
    return min(_RARE_LENGTH, shortest), -len(texts), shortest
