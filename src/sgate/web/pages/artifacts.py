"""A job's artifacts: their list, and downloads of one file or of all."""

from __future__ import annotations

import itertools
import math
import posixpath
import re
from collections.abc import Iterator
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from sgate.model.run import RunView
from sgate.protocol.blobs import FOLDER, LINK
from sgate.report.run.artifacts import artifact_json, escaped, removed_text, unescaped
from sgate.tools.artifacts.archive import tar_blocks
from sgate.tools.artifacts.reader import ArtifactReader, is_plain
from sgate.web.page import Page, PageRequest
from sgate.web.pages.runs import job_view

_FILES_A_PAGE = 500


def artifacts_page(request: PageRequest) -> Page:
    """/runs/RUN/jobs/JOB/artifacts: all that a job or one of its attempts kept. The JSON comes whole."""
    view, reader = _open(request)
    summary, attempt = reader.job.artifacts, request.number("attempt")
    if summary and summary.is_whole and not attempt:
        files = list(summary.first)
    else:
        files = [each.artifact for each in reader.files() if each.kind != FOLDER]
    if request.as_json:
        data = {"run": view.run.id, "job": reader.job.name, "artifacts": list(map(artifact_json, files))}
        return Page("artifacts.html", data)
    page, pages = request.number("page") or 1, max(1, math.ceil(len(files) / _FILES_A_PAGE))
    if page > pages:
        raise HTTPException(404, f"There is no page {page} of these artifacts. The last is {pages}.")
    context = {
        "view": view,
        "job": reader.job,
        "attempt": attempt,
        "files": files[(page - 1) * _FILES_A_PAGE : page * _FILES_A_PAGE],
        "count": len(files),
        "size_bytes": sum(each.size_bytes for each in files),
        "page": page,
        "pages": pages,
    }
    return Page("artifacts.html", {}, context)


def artifact_file(request: PageRequest) -> Response | Page:
    """/runs/RUN/jobs/JOB/artifacts/PATH: one file, as a download. A link is never followed."""
    view, reader = _open(request)
    path = unescaped(request.params["path"])
    file = next((each for each in reader.files(path) if each.path == path), None)
    if not (file and is_plain(file)):
        text = f"Job {reader.job.name} of run {view.run.id} has kept no file “{escaped(path)}”."
        text += f" It is a link to “{escaped(file.content)}”." if file and file.kind == LINK else ""
        # Raised, the error for a name that ends in .json would lead to another page's JSON.
        return Page("error.html", {"error": text}, {"status": 404}, 404)
    _, blocks = next(reader.contents([file]))
    return _download(posixpath.basename(path), blocks, {"Content-Length": str(file.size_bytes)})


def artifacts_archive(request: PageRequest) -> Response:
    """/runs/RUN/jobs/JOB/artifacts.tar: all of them, with their modes and links."""
    view, reader = _open(request)
    top = "-".join(map(str, filter(None, ("run", view.run.id, reader.job.name, request.number("attempt")))))
    return _download(f"{top}.tar", tar_blocks(reader, reader.files(), top, view.run.created), {})


def _open(request: PageRequest) -> tuple[RunView, ArtifactReader]:
    view, attempt = job_view(request), request.number("attempt")
    [job] = view.jobs
    if not (trees := view.artifact_trees(job, attempt)):
        when = f" in attempt {attempt}" if attempt else "" if job.state.ended else " yet"
        raise HTTPException(404, f"Job {job.name} of run {view.run.id} has kept no artifacts{when}.")
    if view.collected:
        raise HTTPException(404, removed_text(view.run.id))
    return view, ArtifactReader(request.clusters.adopt(view.run), job, trees)


def _download(name: str, blocks: Iterator[bytes], headers: dict[str, str]) -> Response:
    """A response that a browser saves and never shows: a job's HTML would run with the reader's access."""
    first = next(blocks)  # so that a silent cluster gives a page that says so
    name = "".join(char if char.isprintable() and char != "\\" else "_" for char in name)
    simple = re.sub(r"[^A-Za-z0-9.+-]", "_", name)
    headers = {
        **headers,
        "Content-Disposition": f"attachment; filename=\"{simple}\"; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'; frame-ancestors 'none'",
    }
    return StreamingResponse(itertools.chain([first], blocks), 200, headers, "application/octet-stream")
