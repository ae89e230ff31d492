"""Checks a webhook's signature, and reads it into an event. Header names must be in lower case."""

from __future__ import annotations

import hmac
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs

from sgate.forge import payloads
from sgate.forge.payloads import at, commit, login, text, whole
from sgate.model.forge import (
    ActionsEvent,
    CommentEvent,
    Event,
    MergeGroupEvent,
    PullEvent,
    PushEvent,
    ReviewEvent,
    StatusEvent,
)

_PULL_ACTIONS = {
    "opened": "opened",
    "reopened": "reopened",
    "closed": "closed",
    "synchronize": "pushed",
    "synchronized": "pushed",
}


def webhook_repo(body: bytes) -> str | None:
    """The repository that a delivery claims to be about, so that its secret can be found."""
    return payloads.repo_name(_payload(body), "repository") or None


def is_signed(headers: Mapping[str, str], body: bytes, secret: str) -> bool:
    """Whether the body bears this secret's signature. Without a secret, none does."""
    given = headers.get("x-hub-signature-256") or headers.get("x-gitea-signature", "")
    right = hmac.new(os.fsencode(secret), body, "sha256").hexdigest()
    return bool(secret) and given.isascii() and hmac.compare_digest(given.removeprefix("sha256="), right)


def read_event(headers: Mapping[str, str], body: bytes) -> Event | None:
    """The event in a delivery. None if sgate has no use for it, or it cannot be read."""
    data = _payload(body)
    repo = payloads.repo_name(data, "repository")
    read = _READERS.get(headers.get("x-gitea-event") or headers.get("x-github-event", ""))
    return read(repo, data) if read and repo else None


def _payload(body: bytes) -> Any:
    try:
        if body.startswith(b"payload="):  # the content type that GitHub offers first
            return json.loads(parse_qs(body.decode())["payload"][0])
        return json.loads(body)
    except (ValueError, KeyError, RecursionError):
        return None


def _pull(repo: str, data: Any) -> Event | None:
    pull = payloads.read_pull(at(data, "pull_request"), repo)
    action = _PULL_ACTIONS.get(text(data, "action"), "changed")
    return PullEvent(repo, action, pull, login(data, "sender")) if pull else None


def _comment(repo: str, data: Any) -> Event | None:
    on_pull = at(data, "issue.pull_request") is not None or at(data, "is_pull") is True
    comment = payloads.read_comment(at(data, "comment"), whole(data, "issue.number"))
    if text(data, "action") != "created" or not (on_pull and comment.id and comment.number):
        return None
    return CommentEvent(repo, replace(comment, on_pull=True))


def _push(repo: str, data: Any) -> Event | None:
    ref, head = text(data, "ref"), commit(data, "after")
    if not ref.startswith("refs/heads/") or not head.strip("0"):
        return None
    branch = ref.removeprefix("refs/heads/")
    default = branch == text(data, "repository.default_branch")
    return PushEvent(repo, branch, head, login(data, "sender"), default)


def _review(repo: str, data: Any) -> Event | None:
    number = whole(data, "pull_request.number")
    return ReviewEvent(repo, number) if number else None


def _status(repo: str, data: Any) -> Event | None:
    head = commit(data, "sha")
    return StatusEvent(repo, head, payloads.read_status(data)) if head else None


def _job(repo: str, data: Any) -> Event | None:
    job = payloads.read_failed_job(at(data, "workflow_job"))
    return ActionsEvent(repo, job.commit, job) if job else None


def _check(repo: str, data: Any) -> Event | None:
    """Reads a failed Actions job from a check run: each job is also one, with the same id."""
    job = payloads.read_failed_job(at(data, "check_run"))
    of_actions = text(data, "check_run.app.slug") == "github-actions"
    return ActionsEvent(repo, job.commit, job) if job and of_actions else None


def _run(repo: str, data: Any) -> Event | None:
    head, run = commit(data, "workflow_run.head_sha"), whole(data, "workflow_run.id")
    failed = text(data, "workflow_run.conclusion") in payloads.FAILED
    return ActionsEvent(repo, head, run=run) if failed and head and run else None


_READERS: dict[str, Callable[[str, Any], Event | None]] = {
    "pull_request": _pull,
    "issue_comment": _comment,
    "push": _push,
    "pull_request_review": _review,
    "pull_request_approved": _review,
    "pull_request_rejected": _review,
    "status": _status,
    "workflow_job": _job,
    "check_run": _check,
    "workflow_run": _run,
    "merge_group": lambda repo, _: MergeGroupEvent(repo),
}
