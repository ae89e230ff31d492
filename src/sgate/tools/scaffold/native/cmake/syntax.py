"""Parses CMake's language, and evaluates as much of a condition as is known."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

UNKNOWN = "\0"  # stands in a value for any part that only a real run of CMake could tell
UNSEEN = "\0?"  # the value of a variable that no file sets, though a module such as FindMPI may
_TOKEN = re.compile(
    r"""\#\[(=*)\[.*?(?:\]\1\]|\Z) | \#[^\n]* | \[(=*)\[(?P<bracket>.*?)(?:\]\2\]|\Z) |
    "(?P<quoted>(?:\\.|[^"\\])*)" |
    (?P<word>[()] | (?:\\.|[^\s()\#"\\])(?:\\.|"[^"\n]*"|[^\s()\#"\\])*)""",
    re.VERBOSE | re.DOTALL,
)
_BLOCKS = ("if", "foreach", "while", "function", "macro")
_MOST_DEPTH = 40
_CONSTANT = re.compile(r"(?i)(?P<true>on|yes|true|y|0*[1-9]\d*)|0|off|no|false|n|ignore|(?:.*-)?notfound|")


class Word(NamedTuple):
    """An argument of a command."""

    text: str
    is_quoted: bool = False


class Statement(NamedTuple):
    """A command. One that opens a block has its body, in which an `if` has its `elseif` and `else`."""

    name: str  # in lower case
    words: list[Word]
    body: list[Statement]


def parse(text: str) -> list[Statement]:
    """The commands of a file. What does not parse is passed over, and left for CMake to report."""
    blocks: list[list[Statement]] = [[]]
    name, depth = "", 0
    words: list[Word] = []
    for token in _TOKEN.finditer(text):
        if not token.lastgroup:
            continue
        word = token["word"]
        depth = max(depth + (word == "(") - (word == ")"), 0)
        if depth == 1 and word == "(":
            words = []
        elif depth:
            words.append(Word(token[token.lastgroup], word is None))
        elif word != ")":
            name = (word or "").lower()
        elif name.startswith("end") and name[3:] in _BLOCKS:
            blocks = blocks[:-1] or blocks
        else:
            blocks[-1].append(statement := Statement(name, words, []))
            if name in _BLOCKS and len(blocks) < _MOST_DEPTH:
                blocks.append(statement.body)
    return blocks[0]


def truth(value: str) -> bool | None:
    """What a variable's value means in a condition."""
    constant = _CONSTANT.fullmatch(value)
    return None if UNKNOWN in value else not constant or bool(constant["true"])


def evaluate(words: Sequence[Word], variable: Callable[[str], str | None]) -> bool | None:
    """The value of a condition, or None if it is not known. `variable` gives None for one that is unset."""
    groups: list[list[Word]] = [[]]
    for word in words:
        if word == Word("("):
            groups.append([])
        elif word == Word(")") and len(groups) > 1:
            value = _flat(groups.pop(), variable)
            groups[-1].append(Word(UNKNOWN if value is None else str(value), True))
        else:
            groups[-1].append(word)
    return _flat(groups[0], variable)


def _flat(words: Sequence[Word], variable: Callable[[str], str | None]) -> bool | None:
    """As `evaluate`, without parentheses. CMake reads AND and OR from left to right."""
    result: bool | None = True
    deciding, start = False, 0
    for index, word in enumerate([*words, Word("AND")]):
        if word in (Word("AND"), Word("OR")):
            both = (result, _term(words[start:index], variable))
            result = deciding if deciding in both else None if None in both else not deciding
            deciding, start = word.text == "OR", index + 1
    return result


def _term(words: Sequence[Word], variable: Callable[[str], str | None]) -> bool | None:
    def value_of(word: Word, unset: str) -> str:
        value = word.text if word.is_quoted or _CONSTANT.fullmatch(word.text) else variable(word.text)
        return unset if value is None else value

    is_negated = bool(words) and words[0] == Word("NOT")
    result = None
    match words[is_negated:]:
        case []:
            result = False
        case [word]:
            result = truth(value_of(word, ""))
        case [Word("DEFINED"), word]:
            value = variable(re.sub(r"^CACHE\{(.*)\}$", r"\1", word.text))
            result = None if value == UNKNOWN else value not in (None, UNSEEN)
        case [left, Word("STREQUAL"), right]:
            sides = value_of(left, left.text), value_of(right, right.text)
            result = None if UNKNOWN in "".join(sides) else sides[0] == sides[1]
    return None if result is None else result != is_negated
