"""Hides the values of known secrets in output and results."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Any, TypeVar, cast

from sgate.runner.log.secret_forms import forms_of

T = TypeVar("T")
MASK = b"***"
_WORD_BYTES = 4
_STRIDE_BYTES = 2 * _WORD_BYTES
_SHORTEST_SIEVED = _STRIDE_BYTES + _WORD_BYTES - 1


class Masker:
    """Replaces secrets with `***`, in every form that `secret_forms` lists."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        texts = {text for secret in set(secrets) for text in forms_of(secret)}
        self.longest_bytes = max(map(len, texts), default=0)
        self._sieve = _Sieve(text for text in texts if len(text) >= _SHORTEST_SIEVED)
        self._short = [text for text in texts if len(text) < _SHORTEST_SIEVED]

    def mask(self, data: bytes) -> bytes:
        return self.mask_start(data, len(data))[0] if self.longest_bytes else data

    def mask_start(self, data: bytes, size: int) -> tuple[bytes, bytes]:
        """Mask about the first `size` bytes, and return them and the raw rest. No secret is cut in two."""
        kept, done = [], 0
        for start, end in self._spans(data):
            if end > size and start:
                size = min(size, start)
                break
            kept += [data[done:start], b"\n".join([MASK] * (data.count(b"\n", start, end) + 1))]
            done, size = end, max(size, end)
        return b"".join((*kept, data[done:size])), data[size:]

    def mask_value(self, value: T) -> T:
        """A copy of text, or of dataclasses and containers that hold text, without secrets."""
        return cast(T, self._walk(value)) if self.longest_bytes else value

    def _walk(self, value: Any) -> Any:
        if isinstance(value, str) and not isinstance(value, Enum):
            return os.fsdecode(self.mask(as_bytes(value)))
        if isinstance(value, (tuple, list)):
            return type(value)(map(self._walk, value))
        if isinstance(value, dict):
            return {self._walk(key): self._walk(item) for key, item in value.items()}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return dataclasses.replace(value, **{key: self._walk(item) for key, item in vars(value).items()})
        return value

    def _spans(self, data: bytes) -> list[list[int]]:
        """The start and end of each secret in the data, in order. Those that overlap are joined."""
        suspects = (*self._short, *self._sieve.suspects(data))
        spans: list[list[int]] = []
        for start, end in sorted(span for text in suspects for span in _occurrences(text, data)):
            if spans and start < spans[-1][1]:
                spans[-1][1] = max(end, spans[-1][1])
            else:
                spans.append([start, end])
        return spans


class _Sieve:
    """Tells quickly which of many texts may be in a block, at one cost for any number of texts.

    It samples the block's machine words so closely that no text fits between two samples.
    """

    def __init__(self, texts: Iterable[bytes]) -> None:
        self._texts: dict[int, list[bytes]] = defaultdict(list)
        for text in texts:
            for start in range(_STRIDE_BYTES):
                self._texts[int.from_bytes(text[start : start + _WORD_BYTES], sys.byteorder)].append(text)
        self._words = set(self._texts)

    def suspects(self, data: bytes) -> set[bytes]:
        if not self._words:
            return set()
        words = memoryview(data)[: len(data) - len(data) % _WORD_BYTES].cast("I")
        met = self._words.intersection(words[:: _STRIDE_BYTES // _WORD_BYTES])
        return {text for word in met for text in self._texts[word]}


def _occurrences(text: bytes, data: bytes) -> Iterator[tuple[int, int]]:
    start = data.find(text)
    while start >= 0:
        yield start, start + len(text)
        start = data.find(text, start + 1)


def as_bytes(text: str) -> bytes:
    """Encode any text. A test's message may hold what no encoding can, such as half of a surrogate pair."""
    try:
        return os.fsencode(text)
    except UnicodeEncodeError:
        return text.encode(sys.getfilesystemencoding(), "backslashreplace")
