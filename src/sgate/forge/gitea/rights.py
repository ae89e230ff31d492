"""Tells, by reading only, what a Gitea token lacks of the rights that the bot needs."""

from __future__ import annotations

import re

from sgate.forge.errors import RefusedError
from sgate.forge.http.rest import Rest
from sgate.forge.payloads import at
from sgate.model.forge import Rights

_NEEDED = ("write:repository", "write:issue", "read:user", "read:organization")
_WHERE = "under Settings, Applications"


def token_rights(rest: Rest, repo: str) -> Rights:
    """`repo` is the repository's path in the API."""
    record, faults, limits = rest.get(repo).data, [], []
    if at(record, "permissions.push") is False:
        faults.append("The token's account may not write to the repository. Make it an admin there.")
    elif at(record, "permissions.admin") is False:
        limits.append(
            "The token's account is no admin of the repository, so Gitea does not tell it who maintains "
            "or may merge. Make it one, or list those people under `maintainers`."
        )
    if (scopes := _scopes(rest, repo)) is None:
        unknown = f"Gitea does not name this token's scopes. See {_WHERE} that it has {', '.join(_NEEDED)}."
        return Rights(tuple(faults), tuple(limits), unknown)
    lacking = [each for each in _NEEDED if scopes.isdisjoint({"all", each, each.replace("read:", "write:")})]
    if lacking:
        cure = f"The token lacks {', '.join(lacking)}. Make one with {', '.join(_NEEDED)} {_WHERE}."
        (limits if lacking == ["read:organization"] else faults).append(cure)  # that is only for teams
    return Rights(tuple(faults), tuple(limits))


def _scopes(rest: Rest, repo: str) -> set[str] | None:
    """The token's scopes. Gitea names them only when it refuses for want of one, which the bot needs not."""
    for path in ("/notifications", f"/packages/{repo.split('/')[-2]}"):
        try:
            rest.get(path, limit=1)
        except RefusedError as error:
            if named := re.search(r"token scope=(\S*)", error.words):
                return set(named[1].split(","))
    return None
