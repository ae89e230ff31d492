"""Calls a repository's server with git, and with no credential of this machine's account."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from sgate.bot.linked.locations import Location
from sgate.model.errors import SgateError
from sgate.source.git import Repository, records

# What says how to reach and to trust a server, and not who is asking.
_VARIABLES = re.compile(
    r"(?i:(https?|all|no)_proxy)|(GIT_SSL_(CAINFO|CAPATH|NO_VERIFY)|SSL_CERT_(FILE|DIR)|CURL_CA_BUNDLE)"
    r"|PATH|LD_LIBRARY_PATH|GIT_EXEC_PATH|TMPDIR"
)
_CARRIED = r"^http\.(.+\.)?(proxy|proxyauthmethod|sslcainfo|sslcapath|sslverify|sslbackend|version)$"
_SEALED = {
    "HOME": os.devnull,  # no .netrc, and no .gitconfig with helpers, headers, cookies or `insteadOf`
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ALLOW_PROTOCOL": "http:https",
}
_SETTINGS = {
    "http.emptyAuth": "false",  # or a Kerberos ticket would log in
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
    "gc.autoDetach": "false",
    "maintenance.autoDetach": "false",
    "fetch.unpackLimit": "1",  # packs, so that a workspace gets few files
}
_DENIED = re.compile(
    r"could not read (Username|Password)|Authentication failed|not found|returned error: (3..|40[0-4]|41.)"
    r"|not valid: |unable to update url base|not supported or disabled"
)
_LACKS = re.compile(r"not our ref|unadvertised object|couldn't find remote ref|Unable to find [0-9a-f]+")


class GitFailed(SgateError):
    """A call to a server failed. The text is git's."""

    @property
    def is_denial(self) -> bool:
        """Whether the server answered that there is no such repository for this caller."""
        return bool(_DENIED.search(str(self)))

    @property
    def lacks_commit(self) -> bool:
        return bool(_LACKS.search(str(self)))


@dataclass(frozen=True)
class GitRemote:
    """A repository on a server, and the login to read it with, if any."""

    location: Location
    authorization: str = field(default="", repr=False)  # the header's value

    def git(self, repository: Repository, *arguments: str) -> str:
        """Run a git command that calls `location.url`. Raises GitFailed."""
        # After a redirect, git would send the header to the new address.
        settings = {"http.followRedirects": "false" if self.authorization else "initial"}
        return self._run(repository, arguments, settings, self.location.url)

    def lfs(self, repository: Repository, *arguments: str) -> str:
        """Run a command of git-lfs against this repository's LFS server. Raises GitFailed."""
        server = f"{self.location.url.removesuffix('.git')}.git/info/lfs"
        settings = {"lfs.url": server, "remote.origin.url": self.location.url, "lfs.transfer.maxRetries": "2"}
        # The server's answer says how to log in for each download, and proxies refuse a second header.
        return self._run(repository, ("lfs", *arguments), settings, f"{server}/objects/batch")

    def _run(
        self, repository: Repository, arguments: tuple[str, ...], own: Mapping[str, str], logs_in_at: str
    ) -> str:
        settings = {**_carried(repository), **_SETTINGS, **own}
        if self.authorization:
            settings[f"http.{logs_in_at}.extraHeader"] = f"Authorization: {self.authorization}"
        env = {name: value for name, value in os.environ.items() if _VARIABLES.fullmatch(name)}
        env |= {**_SEALED, "GIT_CONFIG_COUNT": str(len(settings))}
        for index, (key, value) in enumerate(settings.items()):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        try:
            return repository.git(*arguments, env=env, inherit=False)
        except SgateError as error:
            words = str(error).removeprefix(f"git failed in {repository.top}: ")
            secret = self.authorization.rpartition(" ")[2]
            raise GitFailed(words.replace(secret, "***") if secret else words) from None


def last_words(error: Exception) -> str:
    """The end of what git or a server said, short enough for a comment."""
    return " ".join(str(error).split())[-400:]


def _carried(repository: Repository) -> dict[str, str]:
    """The proxy and the certificate authorities in the account's own git settings."""
    found = records(repository.ask("config", "-z", "--get-regexp", _CARRIED) or "")
    return {key: os.path.expanduser(value) for key, _, value in (each.partition("\n") for each in found)}
