"""Matches many names with `*` against many tests, without trying each on each."""

from __future__ import annotations

import functools
import operator
import re
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence

from sgate.protocol.testing.sizes import TooLarge

MOST_PATTERN_CHARS = 4 << 20
MOST_STEPS = 20_000_000  # of work that the index did not save
_FEW_PATTERNS = 10  # to try these on every test is quicker than to index the tests
_FEW_TESTS = 64
_KEY_CHARS = 16
_EDGE = "\0"  # stands before and after a name
_NOT_ZERO = re.compile(rb"[^\0]")
_FIX = "Use fewer `*`, and longer parts of the names between them."


class Wildcards:
    """Gives each test to the first pattern that asks for it and matches.

    One pass over the tests finds which of them hold each key, a piece of the patterns' plain text. A pattern
    is then tried only on the tests that hold all its keys. Raises `TooLarge` if that leaves too much work.
    """

    def __init__(self, tests: Sequence[str], patterns: Collection[str]) -> None:
        if sum(map(len, patterns)) > MOST_PATTERN_CHARS:
            raise TooLarge(f"has more than {MOST_PATTERN_CHARS >> 20} MiB of names with `*`", _FIX)
        self._tests = tests
        self._steps_left = MOST_STEPS
        self._untaken = bytearray(b"\xff" * (len(tests) // 8 + 1))  # a bit for each test
        self._holders: dict[str, array[int]] = {}
        self._holders_as_bits = functools.lru_cache(1024)(self._bits)
        if len(patterns) > _FEW_PATTERNS:
            self._index({key for pattern in patterns for key in _keys(pattern)})

    def take(self, pattern: str) -> list[str] | None:
        """The tests that match and that no pattern took before; None if no test at all matches."""
        first, *middle, last = pattern.split("*")
        parts = (first, list(filter(None, middle)), last)
        self._steps_left += 2 * _FEW_TESTS * (len(middle) + 1)  # which grows only with the patterns
        keys = _keys(pattern) if self._holders else ()
        taken = list(self._matching(self._candidates(keys, only_untaken=True), *parts))
        for at in taken:
            self._untaken[at >> 3] &= ~(1 << (at & 7))
        if taken or next(self._matching(self._candidates(keys, only_untaken=False), *parts), -1) >= 0:
            return [self._tests[at] for at in taken]
        return None

    def _index(self, keys: set[str]) -> None:
        self._holders = holders = {key: array("I") for key in keys}
        start = _Automaton(keys).state("")
        for at, test in enumerate(self._tests):
            state, found = start, set[str]()
            for character in f"{_EDGE}{test}{_EDGE}":
                state = state[character]
                if state.found:
                    found.update(state.found)
            for key in found:
                holders[key].append(at)

    def _candidates(self, keys: Collection[str], only_untaken: bool) -> Iterable[int]:
        """The positions of tests, among which are all that hold the keys."""
        rarest = min(map(self._holders.__getitem__, keys), key=len, default=None)
        if rarest is not None and len(rarest) <= _FEW_TESTS:
            return [at for at in rarest if not only_untaken or self._untaken[at >> 3] >> (at & 7) & 1]
        bits = functools.reduce(operator.and_, map(self._holders_as_bits, keys), (1 << len(self._tests)) - 1)
        if only_untaken and bits:
            bits &= int.from_bytes(self._untaken, "little")
        return _positions(bits)

    def _bits(self, key: str) -> int:
        self._spend(len(self._holders[key]) // 8)
        bits = bytearray(len(self._untaken))
        for at in self._holders[key]:
            bits[at >> 3] |= 1 << (at & 7)
        return int.from_bytes(bits, "little")

    def _matching(self, candidates: Iterable[int], first: str, middle: list[str], last: str) -> Iterator[int]:
        """Taking each part where it first occurs leaves most room for the rest, so nothing is tried twice."""
        for at in candidates:
            test = self._tests[at]
            start, end, steps = len(first), len(test) - len(last), 1 + len(test) // 256
            if start <= end and test.startswith(first) and test.endswith(last):
                for part in middle:
                    steps += 1
                    if (start := test.find(part, start, end)) < 0:
                        break
                    start += len(part)
                else:
                    yield at
                    continue
            if self._holders:
                self._spend(steps)

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise TooLarge(f"has names with `*` that need more than {MOST_STEPS:,} comparisons", _FIX)


def _keys(pattern: str) -> set[str]:
    """Pieces of text that every test holds which matches the pattern."""
    parts = (part for part in f"{_EDGE}{pattern}{_EDGE}".split("*") if part != _EDGE)
    # A long part's last key overlaps the one before, since a short key would tell little.
    return {
        part[max(end - _KEY_CHARS, 0) : end]
        for part in filter(None, parts)
        for end in (*range(_KEY_CHARS, len(part), _KEY_CHARS), len(part))
    }


def _positions(bits: int) -> Iterator[int]:
    data = bits.to_bytes((bits.bit_length() + 7) // 8, "little")
    for byte in _NOT_ZERO.finditer(data):
        at = byte.start()
        yield from [8 * at + bit for bit in range(8) if data[at] >> bit & 1]


class _Automaton:
    """Aho and Corasick's automaton for finding keys in a text. Its states are made when first reached."""

    def __init__(self, keys: set[str]) -> None:
        self._keys = keys
        self._beginnings = {key[:end] for key in keys for end in range(len(key) + 1)} | {""}
        self._states: dict[str, _State] = {}

    def state(self, text: str) -> _State:
        """The state after a text, which stands for the longest end of it that begins a key."""
        while text not in self._beginnings:
            text = text[1:]
        if text not in self._states:
            found = tuple(self._keys.intersection(text[start:] for start in range(len(text))))
            self._states[text] = _State(self, text, found)
        return self._states[text]


class _State(dict[str, "_State"]):
    """Maps a character to the next state. `found` are the keys that end here."""

    __slots__ = ("_automaton", "_text", "found")

    def __init__(self, automaton: _Automaton, text: str, found: tuple[str, ...]) -> None:
        self._automaton, self._text, self.found = automaton, text, found

    def __missing__(self, character: str) -> _State:
        self[character] = following = self._automaton.state(self._text + character)
        return following
