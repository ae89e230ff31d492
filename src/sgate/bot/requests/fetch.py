"""Fetches from the forge with git."""

from __future__ import annotations

from sgate.bot.requests import size_limits
from sgate.forge.api import Forge
from sgate.model.errors import SgateError
from sgate.source.git import Repository

OUTAGE_TIMEOUT_S = 3600  # until work that cannot reach the forge is given up
_FETCH = (
    *("-c", "credential.helper=", "-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false"),
    *("-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"),
    *("fetch", "--quiet", "--no-recurse-submodules"),
)


class CannotFetch(SgateError):
    """A commit or branch could not be fetched. A later try may succeed."""


def fetch(forge: Forge, repository: Repository, *arguments: str, before: tuple[str, ...] = ()) -> None:
    """Run `git fetch`. The last argument says what to fetch, and `before` goes before the word `fetch`."""
    url, login = forge.git_url(), forge.git_environment()
    try:
        repository.git(*before, *_FETCH, *arguments[:-1], "--", url, arguments[-1], env=login)
    except SgateError as error:
        raise CannotFetch(str(error).replace(f" in {repository.top}", "")) from None


def fetch_commit(
    forge: Forge, repository: Repository, commit: str, ref: str | None, limit_mb: int | None
) -> None:
    """Fetch a commit by its SHA or else by `ref`. Raises TooLarge if the download is over `limit_mb`."""

    def fetch_by(name: str) -> None:
        before = size_limits.bounded(limit_mb << 20) if limit_mb else ()
        try:
            fetch(forge, repository, "--no-tags", "--no-auto-gc", name, before=before)
        except CannotFetch as error:
            if limit_mb and size_limits.hit_a_bound(error):
                raise size_limits.TooLarge(commit, limit_mb) from None
            raise

    try:
        fetch_by(commit)
    except CannotFetch:  # not every server gives out commits by their SHA
        if not ref:
            raise
        fetch_by(ref)
    if not repository.commit_of(commit):
        raise CannotFetch(f"The forge does not have commit {commit[:10]}.")
