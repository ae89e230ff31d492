"""Turns the URL of a submodule, which anyone may have written, into a place that the server may call."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from sgate.forge.api import Forge

_SCP_LIKE = re.compile(r"((?:[^/@]+@)?[^/:@]+):(?!:|//)/?(.*)")
_HOST = re.compile(r"[a-z0-9_][a-z0-9_.-]*|[0-9a-f]*:[0-9a-f:.]+")
_PATH = re.compile(r"(?:/[\w.~+@%=,-]+)+", re.ASCII)
_MOST_CHARS = 2000


class BadUrl(ValueError):
    """A URL that the server does not call. The text is a phrase that says why."""


class Location(NamedTuple):
    """Where a repository is fetched from."""

    url: str  # over HTTP or HTTPS, without a login
    repo: str = ""  # "owner/name" in lower case, if it is on the forge

    @property
    def key(self) -> str:
        """What all spellings of the address share."""
        return self.repo or self.url.removesuffix(".git")

    def __str__(self) -> str:
        return self.repo or self.url


def on_forge(forge: Forge, repo: str) -> Location:
    """The location of one of the forge's repositories. Its address is the forge's own, not a commit's."""
    return Location(forge.git_url(repo), repo.lower())


def locate(url: str, parent: Location, forge: Forge) -> Location:
    """The location that a URL in the `.gitmodules` of `parent` names. Raises BadUrl.

    An address for SSH or git's own protocol is taken for the same one over HTTPS.
    """
    if len(url) > _MOST_CHARS or not url.isprintable():
        raise BadUrl("is too long, or holds control characters")
    if url.startswith(("./", "../")):
        url = _beside(parent.url, url)
    elif short := _SCP_LIKE.fullmatch(url):
        url = f"ssh://{short[1]}/{short[2]}"
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        raise BadUrl("is malformed") from None
    scheme = "ssh" if parts.scheme in ("git+ssh", "ssh+git") else parts.scheme
    if scheme not in ("http", "https", "ssh", "git") or not _HOST.fullmatch(host):
        raise BadUrl("names no repository on a server, and the bot reads none from its own disk")
    path = re.sub(r"(?i)\.git$", ".git", parts.path.rstrip("/"))
    if parts.query or parts.fragment or not _PATH.fullmatch(path) or {".", ".."} & _steps(path):
        raise BadUrl("has `..`, `?` or the like in its path")
    name = f"[{host}]" if ":" in host else host
    plain = f"{scheme}://{name}{f':{port}' if port else ''}{path}"
    repo = forge.repo_at(plain)
    if scheme in ("ssh", "git"):
        plain = f"https://{name}{path}"
        if not repo and host == urlsplit(forge.git_url()).hostname:  # at a port that it does not advertise
            repo = forge.repo_at(_beside(forge.git_url(), f"../..{path}"))
    return on_forge(forge, repo) if repo else Location(plain)


def _beside(parent: str, relative: str) -> str:
    """Resolve a relative URL as git does: each leading `../` takes a part off the parent's."""
    parts = urlsplit(parent)
    folders, steps = parts.path.rstrip("/").split("/"), relative.split("/")
    while steps and steps[0] in (".", ".."):
        if steps.pop(0) == "..":
            if len(folders) == 1:
                raise BadUrl("leads above the top of the server")
            folders.pop()
    return f"{parts.scheme}://{parts.netloc}{'/'.join([*folders, *steps])}"


def _steps(path: str) -> set[str]:
    return set(re.split(r"[/\\]", unquote(path)))
