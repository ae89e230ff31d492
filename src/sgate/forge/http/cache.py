"""Answers kept for conditional requests, which GitHub does not count against the rate limit."""

from __future__ import annotations

import threading
from collections import OrderedDict
from dataclasses import dataclass

_MOST_BYTES = 64 << 20
_OVERHEAD_BYTES = 2000


@dataclass(frozen=True)
class Kept:
    etag: str
    content: bytes
    next_query: str | None


class Cache:
    def __init__(self) -> None:
        self._kept: OrderedDict[str, Kept] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, url: str) -> Kept | None:
        with self._lock:
            return self._kept.get(url)

    def put(self, url: str, kept: Kept | None) -> None:
        with self._lock:
            self._bytes += _size(kept) - _size(self._kept.pop(url, None))
            if kept:
                self._kept[url] = kept
            while self._bytes > _MOST_BYTES:
                self._bytes -= _size(self._kept.popitem(last=False)[1])


def _size(kept: Kept | None) -> int:
    return len(kept.content) + _OVERHEAD_BYTES if kept else 0
