"""Tells which repository of a forge a git address names."""

from __future__ import annotations

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

_SCP_LIKE = re.compile(r"([^/:]+):(?!//)/?(.*)")
_NAME = re.compile(r"(?!\.)[\w.-]+/(?!\.\.?$)[\w.-]+", re.ASCII)
_PORTS = {"http": 80, "https": 443, "ssh": 22, "git": 9418}


def repo_at(url: str, own_addresses: Iterable[str]) -> str | None:
    """The "owner/name" at `url`, if that lies beside one of the addresses of a repository of the forge."""
    place = _split(url)
    if not place or not _NAME.fullmatch(place[1]):
        return None
    sites = {own[0] for own in map(_split, own_addresses) if own}
    return place[1] if place[0] in sites else None


def _split(url: str) -> tuple[tuple[str, int | None, str], str] | None:
    """The site, as its host, unusual port and folder, and the last two parts of the path."""
    if short := _SCP_LIKE.fullmatch(url):
        url = f"ssh://{short[1]}/{short[2]}"
    try:
        parts = urlsplit(url)
        port = None if parts.port == _PORTS.get(parts.scheme) else parts.port
    except ValueError:
        return None
    if parts.scheme not in _PORTS or not parts.hostname or parts.query or parts.fragment:
        return None
    path = parts.path.strip("/").removesuffix(".git").split("/")
    return (parts.hostname.removeprefix("www."), port, "/".join(path[:-2])), "/".join(path[-2:])
