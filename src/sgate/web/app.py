"""The server's routes: which function answers which path."""

from __future__ import annotations

import asyncio
import contextlib
import gc
from collections.abc import Iterator
from functools import partial
from importlib import resources

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from sgate.engine.server.shared_clusters import SharedClusters
from sgate.model.errors import SgateError
from sgate.model.site import Site
from sgate.report.links import PageLinks
from sgate.report.templating import stylesheet
from sgate.store.home import Home
from sgate.store.store import Store
from sgate.web import metrics
from sgate.web.access import Access
from sgate.web.middleware import CommonMiddleware, Deliver
from sgate.web.page import Page, PageRequest
from sgate.web.pages import artifacts, benchmarks, cluster, history, logs, queue, runs, tests, usage
from sgate.web.renderer import JSON_PREFIX, Handler, Renderer

_CLUSTER_DEADLINE_S = 5
_ARTIFACTS_DEADLINE_S = 30  # for a list of 100,000 files, or a block on a slow link
_LOG = "/runs/{run}/jobs/{job}/attempts/{attempt}/log"
_ARTIFACTS = "/runs/{run}/jobs/{job}/artifacts"
_PAGES: dict[str, Handler] = {
    "/runs": runs.runs_page,
    "/runs/{run}": runs.run_page,
    "/runs/{run}/jobs/{job}": runs.job_page,
    _LOG: logs.log_page,
    _ARTIFACTS: artifacts.artifacts_page,
    "/queue": queue.queue_page,
    "/experiments": history.experiments_page,
    "/tests": tests.tests_page,
    "/tests/history": tests.history_page,
    "/benchmarks": benchmarks.benchmarks_page,
    "/failures": history.failures_page,
    "/nodes": cluster.nodes_page,
    "/usage": usage.usage_page,
}
_NUMBERED = (runs.run_page, artifacts.artifacts_page, benchmarks.benchmarks_page, cluster.nodes_page)
_OTHERS: dict[str, Handler] = {
    "/": runs.runs_page,
    JSON_PREFIX: runs.runs_page,
    f"{_LOG}.txt": logs.log_file,
    f"{_ARTIFACTS}.tar": artifacts.artifacts_archive,
    _ARTIFACTS + "/{path:path}": artifacts.artifact_file,
    "/metrics": metrics.metrics,
}


@contextlib.contextmanager
def build_app(site: Site, home: Home, access: Access, deliver: Deliver | None) -> Iterator[ASGIApp]:
    """The ASGI application, for a `with` block. `deliver` takes webhooks, and is None without a bot."""
    Store(home).close()  # a database that cannot be used, or must be migrated, shows now
    with (
        contextlib.closing(SharedClusters(site, home, _CLUSTER_DEADLINE_S)) as clusters,
        # Apart, so that no log waits behind a download.
        contextlib.closing(SharedClusters(site, home, _ARTIFACTS_DEADLINE_S)) as for_artifacts,
    ):
        renderer = Renderer(home, PageLinks(access.prefix))
        handlers = _PAGES | {JSON_PREFIX + path: page for path, page in _PAGES.items()} | _OTHERS
        routes = []
        for path, handler in handlers.items():
            checked = handler if handler in _NUMBERED else partial(_without_page_numbers, handler)
            shared = for_artifacts if _ARTIFACTS in path else clusters
            routes.append(Route(path, renderer.endpoint(checked, shared)))
        assets = resources.files("sgate.web").joinpath("assets")
        routes += [
            _asset("style.css", "text/css", stylesheet()),
            _asset("pages.js", "text/javascript", assets.joinpath("pages.js").read_text("utf-8")),
            _asset("icon.svg", "image/svg+xml", assets.joinpath("icon.svg").read_text("utf-8")),
        ]
        on_error = dict.fromkeys((HTTPException, SgateError), renderer.error)
        pages = Starlette(routes=routes, exception_handlers=on_error)
        pages.router.redirect_slashes = False
        asyncio.run(run_in_threadpool(int))  # the pool's first use imports much, so do it before a request
        gc.freeze()  # or the garbage collector, walking all that is loaded, would delay large pages
        yield CommonMiddleware(pages, access, deliver)


def _without_page_numbers(handler: Handler, request: PageRequest) -> Page | Response:
    """Refuses `?page=2` where there is none, since the first page would pass for it."""
    if (page := request.number("page") or 1) > 1:
        raise HTTPException(404, f"There is no page {page}: this address has no numbered pages.")
    return handler(request)


def _asset(name: str, media_type: str, content: str) -> Route:
    return Route(f"/assets/{name}", lambda _: Response(content, media_type=media_type))
