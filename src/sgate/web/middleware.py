"""The middleware that every request passes, which also receives the forges' webhooks."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Mapping
from urllib.parse import unquote

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sgate.web.access import Access

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}
Deliver = Callable[[Mapping[str, str], bytes], tuple[int, str]]  # headers and body to status and text

MOST_WEBHOOK_BYTES = 25 << 20  # GitHub sends no more
_WEBHOOK_PATHS = re.compile(r"/|/(webhooks?|hooks?)(/.*)?")


class CommonMiddleware:
    """Wraps the pages: strips the path's prefix, checks access, and adds the protective headers.

    Webhooks and /healthz are answered here, with no check of access. A webhook's signature is its only
    credential, and the bot checks it.
    """

    def __init__(self, pages: ASGIApp, access: Access, deliver: Deliver | None) -> None:
        self._pages, self._access, self._deliver = pages, access, deliver

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Some proxies take the prefix off, and some leave it.
        path, prefix = scope["path"], unquote(self._access.prefix)
        if f"{path}/".startswith(f"{prefix}/"):
            path = path.removeprefix(prefix)
        scope = {**scope, "path": path.rstrip("/") or "/"}
        request = Request(scope, receive)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if cookie := self._access.cookie_for(request):
                    headers.append("Set-Cookie", cookie)
            await send(message)

        app = await self._app_for(request, scope["path"])
        await app({**scope, "query_string": self._access.query_of(request)}, receive, send_with_headers)

    async def _app_for(self, request: Request, path: str) -> ASGIApp:
        if request.method == "POST" and _WEBHOOK_PATHS.fullmatch(path):
            return await _receive_webhook(request, self._deliver)
        if request.method not in ("GET", "HEAD"):
            return PlainTextResponse("The pages are read-only.\n", 405, {"Allow": "GET, HEAD"})
        if redirection := self._access.redirection(request):
            return redirection
        if path == "/healthz":
            return PlainTextResponse("ok\n")
        return self._access.refusal(request) or self._pages


async def _receive_webhook(request: Request, deliver: Deliver | None) -> Response:
    """Read a webhook's body, up to a limit, and answer with the status and text that the bot gives."""
    if deliver is None:
        return PlainTextResponse("The site file names no repository.\n", 404)
    too_large = PlainTextResponse(f"A webhook has at most {MOST_WEBHOOK_BYTES >> 20} MiB.\n", 413)
    if int(request.headers.get("content-length", 0)) > MOST_WEBHOOK_BYTES:
        return too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_WEBHOOK_BYTES:
                return too_large
    except ClientDisconnect:
        return PlainTextResponse("The body was cut short.\n", 400)
    # Not in the pages' pool of threads, which a silent cluster can fill.
    status, text = await asyncio.to_thread(deliver, dict(request.headers), bytes(body))
    return PlainTextResponse(text, status)
