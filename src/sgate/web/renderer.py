"""Calls a page's function for a request, and renders its result as HTML or JSON."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Callable
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from sgate.engine.server.shared_clusters import SharedClusters
from sgate.model.errors import StoreRepaired
from sgate.report.links import PageLinks
from sgate.report.templating import environment
from sgate.store.home import Home
from sgate.store.store import Store
from sgate.web.page import Page, PageRequest

JSON_PREFIX = "/api"

Handler = Callable[[PageRequest], Page | Response]


class Renderer:
    """Makes Starlette endpoints of the pages' functions, and renders errors in the same two forms."""

    def __init__(self, home: Home, links: PageLinks) -> None:
        self._home, self._links = home, links
        self._templates = environment("sgate.web")
        for name in self._templates.list_templates():  # or the first request would wait for the compiler
            self._templates.get_template(name)

    def endpoint(self, handler: Handler, shared: SharedClusters) -> Callable[[Request], Response]:
        """The endpoint for a page's function. Each request gets its own connection to the store."""

        def answer(request: Request) -> Response:
            params = {**request.query_params, **request.path_params}
            with contextlib.closing(Store(self._home)) as store:
                clusters, as_json = shared.for_one_run(), _wants_json(request)
                page = handler(PageRequest(params, store, clusters, self._links, time.time(), as_json))
            return page if isinstance(page, Response) else self._response(request, page)

        def answer_despite_repair(request: Request) -> Response:
            with contextlib.suppress(StoreRepaired):
                return answer(request)
            return answer(request)

        return answer_despite_repair

    def error(self, request: Request, error: Exception) -> Response:
        """Starlette's exception handler: an HTTPException keeps its status, and sgate's errors are 503."""
        status, text = (
            (error.status_code, error.detail) if isinstance(error, HTTPException) else (503, str(error))
        )
        path = request.scope["path"]
        if status == 404 and path.endswith(".json"):  # not sooner, since a job's name may end in .json
            return RedirectResponse(self._json_link(request, path.removesuffix(".json")))
        text = "There is no such page." if text == "Not Found" else text
        return self._response(request, Page("error.html", {"error": text}, {"status": status}, status))

    def _response(self, request: Request, page: Page) -> Response:
        path, headers = request.scope["path"], {"Vary": "Accept"}
        if _wants_json(request):
            return Response(json.dumps({"schema": 1, **page.data}), page.status, headers, "application/json")
        text = self._templates.get_template(page.template).render(
            page.context,
            data=page.data,
            params=request.query_params,
            links=self._links,
            now=time.time(),
            json_link=self._json_link(request, path),
        )
        return HTMLResponse(text, page.status, headers)

    def _json_link(self, request: Request, path: str) -> str:
        page = path.removeprefix(JSON_PREFIX).rstrip("/") or "/runs"
        return self._links.page(quote(JSON_PREFIX[1:] + page), **request.query_params)


def _wants_json(request: Request) -> bool:
    return (
        f"{request.scope['path']}/".startswith(f"{JSON_PREFIX}/")
        or request.query_params.get("format") == "json"
        or "application/json" in request.headers.get("accept", "").lower().partition("text/html")[0]
    )
