"""Reads the JSON of GitHub and Gitea into the types of `model.forge`.

No reader raises: a value that is absent, null or of another type counts as empty.
"""

from __future__ import annotations

import re
from datetime import datetime, timezone
from typing import Any

from sgate.model.forge import ActionsJob, Comment, CommitStatus, Issue, MergeGroup, Pull, Review

FAILED = ("failure", "timed_out", "cancelled")  # GitHub cancels a job at its `timeout-minutes`
_REVIEW_STATES = {
    "approved": "approved",
    "changes_requested": "changes",
    "request_changes": "changes",
    "dismissed": "dismissed",
    "commented": "comment",
    "comment": "comment",
}
_NUMBER = re.compile(r"/(?:issues|pulls?)/(\d{1,18})(?:#[^/]*)?$")
QUEUE_REFS = "heads/gh-readonly-queue/"
_GROUP_REF = re.compile(rf"refs/{QUEUE_REFS}(.+)/pr-(\d{{1,18}})-[0-9a-f]{{40,64}}")
_ISSUE_PAGE = re.compile(r"/issues/\d+#[^/]*$")


def at(data: Any, path: str) -> Any:
    """The value at a dotted path, such as `head.repo.name`, or None."""
    for key in path.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data


def text(data: Any, *paths: str) -> str:
    """The first non-empty string at one of these paths."""
    return next((value for path in paths if isinstance(value := at(data, path), str) and value), "")


def whole(data: Any, path: str) -> int:
    """The integer at a path, or 0."""
    value = at(data, path)
    return value if type(value) is int else 0


def listed(data: Any, path: str) -> list[Any]:
    value = at(data, path)
    return value if isinstance(value, list) else []


def moment(data: Any, path: str) -> float:
    """The ISO time at a path as Unix seconds, or 0."""
    try:
        when = datetime.fromisoformat(re.sub(r"\.\d+", "", text(data, path)).replace("Z", "+00:00"))
        return when.replace(tzinfo=when.tzinfo or timezone.utc).timestamp()
    except (ValueError, OverflowError):
        return 0


def stamp(when: float) -> str:
    """Unix seconds as an ISO time."""
    return datetime.fromtimestamp(max(when, 0), timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def login(data: Any, path: str) -> str:
    return text(data, f"{path}.login", f"{path}.username")


def repo_name(data: Any, path: str) -> str:
    owner, name = login(data, f"{path}.owner"), text(data, f"{path}.name")
    return text(data, f"{path}.full_name") or (f"{owner}/{name}" if owner and name else "")


def commit(data: Any, *paths: str) -> str:
    """The commit's hash at one of these paths, checked because it goes into paths and git's arguments."""
    found = text(data, *paths)
    return found if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", found) else ""


def read_pull(data: Any, repo: str, seen: float = 0) -> Pull | None:
    """A pull request of `repo`; None without a number and a head. `seen` is when the forge said so."""
    number, head = whole(data, "number"), commit(data, "head.sha")
    if not number or not head:
        return None
    head_repo, head_branch = repo_name(data, "head.repo"), text(data, "head.ref")
    # Gitea's AGit flow lets a reader push to refs/pull/ of the repository itself.
    own = head_repo.lower() == (repo_name(data, "base.repo") or repo).lower()
    merged = at(data, "merged") is True or bool(text(data, "merged_at"))
    return Pull(
        number=number,
        head=head,
        author=login(data, "user"),
        base_branch=text(data, "base.ref"),
        base=commit(data, "base.sha"),
        head_branch=head_branch,
        head_repo=head_repo or None,
        fork=not own or head_branch.startswith("refs/pull/"),
        open=text(data, "state") != "closed",
        merged=merged,
        draft=at(data, "draft") is True,
        title=text(data, "title"),
        url=text(data, "html_url"),
        labels=tuple(text(label, "name") for label in listed(data, "labels")),
        created=moment(data, "created_at"),
        updated=moment(data, "updated_at"),
        seen=seen,
        merge_commit=commit(data, "merge_commit_sha") if merged else "",  # before, it is a trial merge
    )


def read_pulls(items: list[Any], repo: str, seen: float) -> list[Pull]:
    return list(filter(None, (read_pull(item, repo, seen) for item in items)))


def read_merge_group(ref: str, head: str) -> MergeGroup | None:
    """The group at a ref of GitHub's merge queue, whose name tells all but the head."""
    if not (head and (found := _GROUP_REF.fullmatch(ref))):
        return None
    return MergeGroup(head, ref.removeprefix("refs/heads/"), found[1], int(found[2]))


def read_comment(data: Any, number: int = 0) -> Comment:
    url = text(data, "html_url")
    found = _NUMBER.search(text(data, "pull_request_url", "issue_url", "html_url"))
    created = moment(data, "created_at")
    return Comment(
        id=whole(data, "id"),
        number=number or (int(found[1]) if found else 0),
        author=login(data, "user"),
        body=text(data, "body"),
        created=created,
        updated=moment(data, "updated_at") or created,
        url=url,
        on_pull=bool(text(data, "pull_request_url")) or not _ISSUE_PAGE.search(url),
        node_id=text(data, "node_id"),
    )


def read_status(data: Any) -> CommitStatus:
    return CommitStatus(
        context=text(data, "context"),
        state=text(data, "state", "status"),
        description=text(data, "description"),
        url=text(data, "target_url") or None,
        id=whole(data, "id"),
    )


def read_review(data: Any) -> Review | None:
    """A submitted review. None for a draft, or a request for a review."""
    state = _REVIEW_STATES.get(text(data, "state").lower())
    if not state:
        return None
    state = "dismissed" if at(data, "dismissed") is True else state
    return Review(login(data, "user"), state, commit(data, "commit_id"), at(data, "stale") is True)


def read_issue(data: Any) -> Issue:
    return Issue(
        number=whole(data, "number"),
        title=text(data, "title"),
        body=text(data, "body"),
        url=text(data, "html_url"),
        open=text(data, "state") != "closed",
        author=login(data, "user"),
    )


def read_failed_job(data: Any, head: str = "") -> ActionsJob | None:
    """An Actions job, if it failed or was cancelled."""
    conclusion, head = text(data, "conclusion"), commit(data, "head_sha") or head
    if conclusion not in FAILED or not head or not whole(data, "id"):
        return None
    steps = [text(step, "name") for step in listed(data, "steps") if text(step, "conclusion") in FAILED]
    return ActionsJob(
        id=whole(data, "id"),
        commit=head,
        name=" / ".join(filter(None, (text(data, "workflow_name"), text(data, "name")))),
        url=text(data, "html_url"),
        step=steps[0] if steps else None,
        cancelled=conclusion == "cancelled",
    )
