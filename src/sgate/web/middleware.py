"""The middleware that every request passes."""

from __future__ import annotations

from urllib.parse import unquote

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sgate.web import webhook
from sgate.web.access import Access

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


class CommonMiddleware:
    """Wraps the pages: strips the path's prefix, checks access, and adds the protective headers.

    Webhooks and /healthz are answered here, with no check of access.
    """

    def __init__(self, pages: ASGIApp, access: Access, deliver: webhook.Deliver | None) -> None:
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
        await app(scope, receive, send_with_headers)

    async def _app_for(self, request: Request, path: str) -> ASGIApp:
        if request.method == "POST" and webhook.PATHS.fullmatch(path):
            return await webhook.receive_webhook(request, self._deliver)
        if request.method not in ("GET", "HEAD"):
            return PlainTextResponse("The pages are read-only.\n", 405, {"Allow": "GET, HEAD"})
        if path == "/healthz":
            return PlainTextResponse("ok\n")
        return self._access.refusal(request) or self._pages
