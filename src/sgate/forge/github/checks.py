"""Writes check runs, which only a GitHub App may do."""

from __future__ import annotations

import contextlib
from typing import Any

from sgate.forge import sizes
from sgate.forge.errors import MissingError
from sgate.forge.http.rest import Rest
from sgate.forge.payloads import text, whole
from sgate.model.forge import Annotation, CheckRun

_BATCH = 50
_MOST_ANNOTATIONS = 500
_SUMMARY_BYTES = 65_000


def set_check(rest: Rest, repo: str, commit: str, check: CheckRun) -> None:
    """Creates or updates a check run. GitHub appends annotations, so those that it has are left out."""
    name = sizes.shortened(check.name, 255)
    earlier = _find(rest, repo, commit, name, check.key)
    number = whole(earlier, "id")
    output = {"title": sizes.shortened(check.title or name, 255), "summary": _summary(check.summary)}
    body: dict[str, Any] = {"name": name, "external_id": check.key, "status": "in_progress"}
    if check.conclusion:
        body |= {"status": "completed", "conclusion": check.conclusion}
    if check.url:
        body["details_url"] = check.url
    unsent = check.annotations[whole(earlier, "output.annotations_count") : _MOST_ANNOTATIONS]
    for start in range(0, len(unsent) or 1, _BATCH):
        batch = [_annotation(each) for each in unsent[start : start + _BATCH]]
        body["output"] = {**output, "annotations": batch} if batch else output
        if number:
            rest.send("PATCH", f"{repo}/check-runs/{number}", body)
        else:
            number = whole(rest.send("POST", f"{repo}/check-runs", body | {"head_sha": commit}), "id")


def _find(rest: Rest, repo: str, commit: str, name: str, key: str) -> Any:
    with contextlib.suppress(MissingError):
        path = f"{repo}/commits/{commit}/check-runs"
        for item in rest.linked(path, "check_runs", check_name=name, filter="all").data:
            if text(item, "external_id") == key and text(item, "name") == name:
                return item
    return None


def _summary(markdown: str) -> str:
    """The summary cut to GitHub's limit, which counts bytes, unlike that of a comment."""
    limit = _SUMMARY_BYTES
    while len((cut := sizes.markdown(markdown, limit)).encode()) > _SUMMARY_BYTES:
        limit = limit * 3 // 4
    return cut


def _annotation(note: Annotation) -> dict[str, Any]:
    line = max(note.line, 1)
    return {
        "path": sizes.storable(note.path),
        "start_line": line,
        "end_line": line,
        "annotation_level": note.level,
        "message": sizes.shortened(note.message or "Failed.", 16_000),
        **({"title": sizes.shortened(note.title, 255)} if note.title else {}),
    }
