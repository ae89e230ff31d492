"""Decides how a repository is read: without the token if it is public, and with it only if it is listed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

from sgate.bot.linked.locations import Location, on_forge
from sgate.bot.linked.remote import GitFailed, GitRemote, last_words
from sgate.forge.api import Forge
from sgate.forge.errors import RefusedError
from sgate.source.git import Repository


class Refused(Exception):
    """A submodule cannot be had. The text says why, after the submodule's name, and gives the cure."""


class RepoAccess:
    """The way from one repository of the site to the repositories that its commits name."""

    def __init__(self, forge: Forge, repo: str, listed: Iterable[str]) -> None:
        self.forge, self._repo = forge, repo
        self._listed = {name.lower() for name in (repo, *listed)}

    def home(self) -> Location:
        """The repository itself."""
        return Location(self.forge.git_url(), self._repo.lower())

    def logged_in(self, location: Location) -> GitRemote:
        """The remote with the token. The repository must be the site's own or a listed one."""
        assert location.repo in self._listed
        own = location.repo == self._repo.lower()
        return GitRemote(location, self.forge.git_authorization("" if own else location.repo))

    def open(self, location: Location, outsider: bool, within: Repository) -> GitRemote:
        """Ask the server whether it gives the repository out. Raises Refused, or GitFailed in an outage.

        It is asked for every checkout, so that no cache outlasts the right to read.
        """
        if not (denial := _denial(public := GitRemote(location), within)):
            return public
        if not location.repo:
            raise Refused(
                f"comes from {location}, which is private or does not exist. The bot logs in only at its own "
                f"forge. Correct the URL, or keep a copy of that repository on the forge. git said: {denial}"
            )
        if location.repo not in self._listed:
            raise Refused(
                f"comes from {location}, which is private or does not exist. If it is private, ask sgate's "
                f"operator to list it under `submodules` for {self._repo} in the site file "
                "(`repos[].submodules`). Otherwise correct its URL."
            )
        if outsider and location.repo != self._repo.lower():
            raise Refused(
                f"comes from {location}, which is private, and an outsider's job could show its files to "
                "anyone. To test this change, a writer can push it to a branch here and open a pull request."
            )
        try:
            denial = _denial(private := self.logged_in(location), within)
        except RefusedError as error:
            denial = str(error)
        if denial:
            raise Refused(
                f"comes from {location}, which is listed under `submodules`, but the bot cannot read it. Ask "
                "sgate's operator to give the bot's account or App access to it. If it has moved, correct "
                f"the URL and the list. The forge said: {denial}"
            )
        return private

    def fork_of(self, pull: int, within: Repository) -> GitRemote | None:
        """The fork that a pull request comes from, for its own Git LFS files. None if it cannot be read."""
        with contextlib.suppress(RefusedError):
            name = self.forge.pull(pull).head_repo
            if name and name.lower() != self._repo.lower():
                public = GitRemote(location := on_forge(self.forge, name))
                return (
                    GitRemote(location, self.forge.git_authorization(name))
                    if _denial(public, within)
                    else public
                )
        return None


def _denial(remote: GitRemote, within: Repository) -> str:
    """Git's words if the server keeps the repository from this caller; empty if it gives it out."""
    try:
        remote.git(within, "ls-remote", "--heads", "--", remote.location.url, "HEAD")
    except GitFailed as error:
        if not error.is_denial:
            raise
        return last_words(error)
    return ""
