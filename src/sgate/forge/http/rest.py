"""JSON over HTTP, with paged lists and a cache for conditional requests, which GitHub does not count."""

from __future__ import annotations

import json
import threading
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import httpx

from sgate.forge.errors import UnavailableError
from sgate.forge.http.rate_limits import http_date
from sgate.forge.http.server import Server
from sgate.forge.payloads import at

_MOST_BYTES = 64 << 20
_OVERHEAD_BYTES = 2000
_GITHUB_PAGE = 100
_GITEA_PAGE = 50  # its default maximum; a site may set a smaller one
MOST_PAGES = 200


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


@dataclass(frozen=True)
class JsonResponse:
    """A response's parsed JSON, with what its headers say of the time and of further pages."""

    data: Any
    at: float  # by the forge's clock; of a list, when its first page was sent
    next_query: str | None = None
    total: int | None = None


class Rest:
    """A JSON client for one server. It repeats a GET with its ETag, and joins the pages of a list."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self._cache = ResponseCache()
        self._full_page = _GITHUB_PAGE  # until a server shows that its pages hold fewer

    def get(self, path: str, **query: Any) -> JsonResponse:
        return self._get(path, urlencode(query))

    def send(self, method: str, path: str, body: Any = None) -> Any:
        """Sends a request past the cache, and returns the response's JSON."""
        self._cache.put(f"{path}?per_page={_GITHUB_PAGE}", None)  # what a write adds must be found at once
        return self._parsed(path, self.server.send(method, path, body).content)

    def linked(self, path: str, inside: str = "", pages: int = MOST_PAGES, **query: Any) -> JsonResponse:
        """A list as GitHub gives it. Only the query of a `Link` is used, so that none leads elsewhere."""
        responses: list[JsonResponse] = []
        asked: set[str] = set()
        following: str | None = urlencode({**query, "per_page": _GITHUB_PAGE})
        while following and following not in asked and len(responses) < pages:
            asked.add(following)
            responses.append(self._get(path, following, inside))
            following = responses[-1].next_query
        items = [item for response in responses for item in self._items(path, response, inside)]
        return JsonResponse(items, responses[0].at)

    def numbered(
        self, path: str, inside: str = "", pages: int = MOST_PAGES, counted: bool = True, **query: Any
    ) -> JsonResponse:
        """A list as Gitea gives it: many have no `Link`, some a wrong count, and some ignore `page`."""
        found: dict[Any, Any] = {}
        began = 0.0
        for page in range(1, pages + 1):
            response = self.get(path, **query, limit=_GITEA_PAGE, page=page)
            began, before = began or response.at, len(found)
            found |= {str(at(item, "id") or item): item for item in self._items(path, response, inside)}
            has_all = counted and response.total is not None and len(found) >= response.total
            if has_all or len(found) == before:
                break
        return JsonResponse(list(found.values()), began)

    def _get(self, path: str, query: str, inside: str = "") -> JsonResponse:
        address = f"{path}?{query}" if query else path
        cached = self._cache.get(address)
        response = self.server.send("GET", address, etag=cached.etag if cached else None)
        if not (cached and response.status_code == 304):
            cached = CachedResponse(response.headers.get("etag", ""), response.content, _next_query(response))
        data = self._parsed(path, cached.content)
        items = at(data, inside) if inside else data
        if isinstance(items, list) and items and cached.next_query and len(items) < self._full_page:
            self._full_page = len(items)
        # A full last page keeps its ETag when another page comes after it.
        may_grow = isinstance(items, list) and len(items) >= self._full_page and not cached.next_query
        self._cache.put(address, cached if cached.etag and cached.etag.isascii() and not may_grow else None)
        total = response.headers.get("x-total-count", "")
        when = http_date(response.headers.get("date", "")) or self.server.limits.forge_time
        return JsonResponse(data, when, cached.next_query, int(total) if total.isdecimal() else None)

    def _items(self, path: str, response: JsonResponse, inside: str) -> list[Any]:
        items = at(response.data, inside) if inside and isinstance(response.data, dict) else response.data
        if items is not None and not isinstance(items, list):
            raise UnavailableError(f"{self.server.url}{path}: the answer is no list")
        return items or []

    def _parsed(self, path: str, content: bytes) -> Any:
        try:
            return json.loads(content) if content else None
        except (ValueError, RecursionError):
            raise UnavailableError(
                f"{self.server.url}{path}: the answer is not JSON; check the address"
            ) from None


def _next_query(response: httpx.Response) -> str | None:
    return response.links.get("next", {}).get("url", "").partition("?")[2] or None
