"""Responses kept for conditional requests, which GitHub does not count against the rate limit."""

from __future__ import annotations

import threading
from collections import OrderedDict
from dataclasses import dataclass

_MOST_BYTES = 64 << 20
_OVERHEAD_BYTES = 2000


@dataclass(frozen=True)
class CachedResponse:
    """A response's body and ETag, with the query of its next page."""

    etag: str
    content: bytes
    next_query: str | None


class ResponseCache:
    """Responses by address, for any thread. Beyond 64 MB, those that were put longest ago are dropped."""

    def __init__(self) -> None:
        self._responses: OrderedDict[str, CachedResponse] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, url: str) -> CachedResponse | None:
        with self._lock:
            return self._responses.get(url)

    def put(self, url: str, cached: CachedResponse | None) -> None:
        """Stores the address's response, or forgets it for None."""
        with self._lock:
            self._bytes += _size(cached) - _size(self._responses.pop(url, None))
            if cached:
                self._responses[url] = cached
            while self._bytes > _MOST_BYTES:
                self._bytes -= _size(self._responses.popitem(last=False)[1])


def _size(cached: CachedResponse | None) -> int:
    return len(cached.content) + _OVERHEAD_BYTES if cached else 0
