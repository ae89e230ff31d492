"""Tells, by reading only, what a login to GitHub lacks of the rights that the bot needs."""

from __future__ import annotations

from typing import Any

from sgate.forge.errors import RefusedError
from sgate.forge.http.rest import Rest
from sgate.forge.payloads import at, text
from sgate.model.forge import Rights

_LEVELS = {"read": 1, "write": 2, "admin": 3}
_NEEDED = {
    "contents": ("Contents", "read"),
    "pull_requests": ("Pull requests", "write"),
    "statuses": ("Commit statuses", "write"),
    "issues": ("Issues", "write"),
    "checks": ("Checks", "write"),
}
_ACCEPT = "in the App's permissions, and accept that in its installation."


def app_rights(installation: Any, reads_actions: bool) -> Rights:
    def has(key: str, level: str) -> bool:
        return _LEVELS.get(text(installation, f"permissions.{key}"), 0) >= _LEVELS[level]

    lacking = ", ".join(f"{name}: {level}" for key, (name, level) in _NEEDED.items() if not has(key, level))
    limits = []
    if reads_actions and not has("actions", "read"):
        limits.append(f"Failed Actions jobs cannot be triaged. Grant Actions: read {_ACCEPT}")
    if not has("contents", "write"):
        limits.append(f"`/bot merge` cannot merge. If you want it, grant Contents: write {_ACCEPT}")
    return Rights((f"The App lacks rights. Grant {lacking} {_ACCEPT}",) if lacking else (), tuple(limits))


def token_rights(rest: Rest, repo: str) -> Rights:
    """`repo` is the repository's path in the API. Only a classic token's answers name its scopes."""
    record, faults = rest.get(repo).data, []
    if at(record, "permissions.push") is False:
        faults.append("The token's account may not write to the repository. Give it write access.")
    if (named := rest.server.send("GET", repo).headers.get("x-oauth-scopes")) is not None:
        enough = {"repo"} if at(record, "private") else {"repo", "public_repo"}
        if enough.isdisjoint(scope.strip() for scope in named.split(",")):
            faults.append("The token lacks the scope `repo`. Add it in the token's settings.")
        return Rights(tuple(faults))
    for path, name in (("pulls", "Pull requests"), ("issues/comments", "Issues")):
        try:
            rest.get(f"{repo}/{path}", per_page=1)
        except RefusedError as error:
            if error.status == 403:
                faults.append(f"The token may not read {name}. Grant {name}: write in its settings.")
    unknown = (
        "GitHub does not tell what a fine-grained token may write. "
        "See that it has write on Pull requests, Commit statuses and Issues."
    )
    return Rights(tuple(faults), unknown=unknown)
