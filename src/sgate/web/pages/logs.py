"""An attempt's log: a window of lines, a search, or the whole file."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from sgate.engine.logs.excerpts import LOGS_REMOVED, LogReader
from sgate.host.log_lines import Span
from sgate.host.scan.markup import printable
from sgate.model.log_excerpt import LogWindow
from sgate.model.run import Attempt, RunView
from sgate.report.formatting import counted
from sgate.report.run.json import optional_verdict
from sgate.report.run.text import verdict_on_log
from sgate.report.templating import harmless
from sgate.store.liveness import why_undriven
from sgate.web.page import Page, PageRequest
from sgate.web.pages.runs import job_view, waits_of_job

_WINDOW_LINES = 500
_MOST_MATCHES = 200


def log_page(request: PageRequest) -> Page:
    """A window of a log, by default around the verdict's evidence or at the end; with `q`, a search."""
    view, attempt, reader = _open(request)
    [job] = view.jobs
    verdict = verdict_on_log(view, job, attempt)
    cited = [evidence.line for evidence in verdict.evidence] if verdict else []
    first, focus = request.number("from"), request.number("line")
    text = printable(request.text("q") or "") or None  # as the lines are shown
    if text and re.search("[\r\n]", text):
        raise HTTPException(400, "A search is for a part of one line.")
    if not (text or first or focus or request.text("end")):
        focus = next(iter(cited), None)
    if view.collected:
        excerpt = LOGS_REMOVED
    elif text:
        excerpt = reader.search(text, first or 1, _MOST_MATCHES)
    else:
        excerpt = _window(reader, first, focus)
    asked = first or (None if text else focus)
    if first == excerpt.total + 1:  # whoever follows a log asks for the line after its last
        asked = None
    undriven = why_undriven(request.store, view.run)
    data = {
        "run": view.run.id,
        "job": job.name,
        "attempt": attempt.number,
        "live": attempt.live,
        "undriven": bool(undriven),
        "verdict": optional_verdict(verdict),
        "missing": excerpt.missing,
        "past_end": _past_end(excerpt, asked, attempt),
        "total_lines": excerpt.total,
        "size_bytes": excerpt.size_bytes,
        "next_from": excerpt.resume_at if text else _line_after(excerpt),
        "lines": [
            {
                "line": line.number,
                "time": line.time,
                "step": line.step,
                "text": line.text,
                "cut_bytes": line.cut_bytes,
            }
            for line in excerpt.lines
        ],
    }
    context = {
        "view": view,
        "job": job,
        "attempt": attempt,
        "waits": waits_of_job(request, view),
        "verdict": verdict,
        "undriven": undriven,
        "cited": cited,
        "excerpt": excerpt,
        "text": text,
        "first": first,
        "focus": focus,
        "window": _WINDOW_LINES,
        "marked": partial(_marked, text) if text else None,
    }
    return Page("log.html", data, context, 503 if excerpt.may_return else 200)


def log_file(request: PageRequest) -> Response:
    """The whole log, as a download."""
    view, attempt, reader = _open(request)
    excerpt = LOGS_REMOVED if view.collected else reader.spans([])
    if excerpt.missing:
        raise HTTPException(503 if excerpt.may_return else 404, excerpt.missing)
    name = re.sub(r"[^A-Za-z0-9.-]", "_", f"run-{view.run.id}-{attempt.job}-{attempt.number}.log")
    disposition = f'attachment; filename="{name}"'
    headers = {"Content-Length": str(excerpt.size_bytes), "Content-Disposition": disposition}
    return StreamingResponse(reader.blocks(excerpt.size_bytes), headers=headers, media_type="text/plain")


def _open(request: PageRequest) -> tuple[RunView, Attempt, LogReader]:
    view = job_view(request)
    [job], number = view.jobs, request.params["attempt"]
    attempt = next((each for each in view.attempts[job.name] if str(each.number) == number), None)
    if not attempt:
        raise HTTPException(404, f"Job {job.name} of run {view.run.id} has no attempt “{number}”.")
    return view, attempt, LogReader(request.clusters.adopt(view.run), job.cluster, attempt)


def _window(reader: LogReader, first: int | None, focus: int | None) -> LogWindow:
    """The lines from `first` on, else those around `focus`, else the last ones."""
    if first:
        return reader.spans([Span(first, _WINDOW_LINES, focus or 0)])
    if not focus:
        return reader.spans([Span(-_WINDOW_LINES, _WINDOW_LINES)])
    excerpt = reader.spans([Span(max(1, focus - _WINDOW_LINES // 2), _WINDOW_LINES, focus)])
    return excerpt if focus <= excerpt.total else replace(excerpt, lines=())


def _past_end(excerpt: LogWindow, line: int | None, attempt: Attempt) -> str | None:
    """The sentence for a line that the log does not reach."""
    if excerpt.missing or not line or line <= excerpt.total:
        return None
    return f"There is no line {line:,}{' yet' * attempt.live}: the log has {counted(excerpt.total, 'line')}."


def _line_after(excerpt: LogWindow) -> int | None:
    lines = excerpt.lines
    return lines[-1].number + 1 if lines and lines[-1].number < excerpt.total else None


def _marked(wanted: str, text: str) -> Markup:
    """A line as HTML, with each occurrence of `wanted` highlighted."""
    pieces = re.split(f"({re.escape(wanted)})", text, flags=re.IGNORECASE | re.ASCII)
    return Markup().join(
        Markup("<mark>{}</mark>").format(harmless(piece)) if index % 2 else harmless(piece)
        for index, piece in enumerate(pieces)
    )
