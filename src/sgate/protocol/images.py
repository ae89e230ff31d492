"""Parses the names of container images, and asks a registry which digest a name stands for."""

from __future__ import annotations

import base64
import errno
import hashlib
import json
import os
import re
import socket
from collections.abc import Mapping
from http.client import HTTPException, HTTPResponse
from typing import NamedTuple
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

DOCKER_HUB = "docker.io"
DIGEST = r"sha256:[0-9a-f]{64}"
TIMEOUT_S = 15
_REFUSALS = {
    401: "unauthorized: authentication required",
    403: "denied: access forbidden",
    404: "manifest unknown",
}
_UNREACHABLE = (errno.EHOSTUNREACH, errno.ENETUNREACH, socket.EAI_AGAIN)
_NAME = re.compile(
    r"(?:(?P<registry>localhost|\w[\w-]*(?:\.[\w-]+)+|\w[\w.-]*:\d+|\w[\w-]*(?=#))[/#])?"
    r"(?P<repository>[a-z0-9][a-z0-9._/-]*)(?::(?P<tag>\w[\w.-]*))?(?:@(?P<digest>sha256:[0-9a-f]{64}))?",
    re.ASCII,
)
_MANIFESTS = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)


class Reference(NamedTuple):
    """The parsed name of an image in a registry."""

    registry: str
    repository: str
    tag: str
    digest: str | None = None

    def __str__(self) -> str:
        return f"{self.address}/{self.repository}" + (f"@{self.digest}" if self.digest else f":{self.tag}")

    @property
    def address(self) -> str:
        """The registry in Docker's form, where a plain word would be a user of Docker Hub."""
        is_host = self.registry == "localhost" or re.search("[.:]", self.registry)
        return self.registry if is_host else f"{self.registry}:443"

    @property
    def on_loopback(self) -> bool:
        """Whether the registry is on this machine. It may then speak plain HTTP, as Docker allows."""
        return _is_loopback(self.registry)


class Lookup(NamedTuple):
    """The answer to `look_up`: an image's digest if it is known, or else perhaps why it is not."""

    digest: str | None
    outage: str | None = None  # what showed that the registry is down
    refusal: str | None = None  # or its answer, in Docker's words


def is_file(image: str) -> bool:
    return image.startswith(("/", "./", "../")) or image.endswith((".sif", ".sqsh"))


def parse(image: str) -> Reference | None:
    """Parse an image's name in Docker's form, with or without `docker://`, or in enroot's with `#`."""
    if not (name := _NAME.fullmatch(image.removeprefix("docker://"))):
        return None
    registry, repository = name["registry"] or DOCKER_HUB, name["repository"]
    if registry == DOCKER_HUB and "/" not in repository:
        repository = f"library/{repository}"
    return Reference(registry, repository, name["tag"] or "latest", name["digest"])


def current_digest(image: str, logins: Mapping[str, str]) -> str | None:
    """The digest that an image's name stands for now; None if it cannot be told."""
    return look_up(image, logins).digest


def look_up(image: str, logins: Mapping[str, str]) -> Lookup:
    """Find an image's digest. `logins` maps a registry's host to "USER:PASSWORD".

    An image file is known by its size and time instead: it may be tens of gigabytes.
    """
    try:
        if is_file(image):
            status = os.stat(image) if os.path.isabs(image) and os.path.isfile(image) else None
            return Lookup(f"file:{status.st_size}:{status.st_mtime_ns}" if status else None)
        if not (reference := parse(image)):
            return Lookup(None)
        return Lookup(reference.digest or _ask_registry(reference, logins.get(reference.registry)))
    except (OSError, HTTPException, ValueError, LookupError) as error:
        return Lookup(
            None, _outage(error), _REFUSALS.get(error.code) if isinstance(error, HTTPError) else None
        )


def _outage(error: object) -> str | None:
    """How an error shows that the registry is down; None if it does not.

    A host that does not exist may be a typing error, and a refusal is an answer.
    """
    if isinstance(error, HTTPError):
        return f"HTTP {error.code}" if error.code >= 500 or error.code == 429 else None
    if isinstance(error, URLError):
        return _outage(error.reason)
    if isinstance(error, (ConnectionError, socket.timeout, TimeoutError)):
        return str(error)
    return str(error) if isinstance(error, OSError) and error.errno in _UNREACHABLE else None


def _ask_registry(reference: Reference, login: str | None) -> str:
    host = "registry-1.docker.io" if reference.registry == DOCKER_HUB else reference.registry
    scheme = "http" if reference.on_loopback else "https"
    url = f"{scheme}://{host}/v2/{reference.repository}/manifests/{reference.tag}"
    try:
        return _manifest_digest(url, None)
    except HTTPError as error:
        if error.code != 401:
            raise
        challenge = error.headers.get("WWW-Authenticate", "")
    return _manifest_digest(url, _authorization(challenge, reference, login))


def _manifest_digest(url: str, authorization: str | None) -> str:
    with _open(url, "HEAD", authorization) as response:  # which no registry counts as a pull
        digest: str = response.headers.get("Docker-Content-Digest", "")
    if re.fullmatch(DIGEST, digest):
        return digest
    with _open(url, "GET", authorization) as response:
        return f"sha256:{hashlib.sha256(response.read()).hexdigest()}"


def _authorization(challenge: str, reference: Reference, login: str | None) -> str | None:
    """The header that answers a registry's challenge: the login itself, or a token fetched with it."""
    basic = f"Basic {base64.b64encode(login.encode()).decode()}" if login else None
    if not challenge.lower().startswith("bearer"):
        return basic
    fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
    realm = urlsplit(fields["realm"])
    if realm.scheme != "https" and not (realm.scheme == "http" and _is_loopback(realm.netloc)):
        raise ValueError("the login would travel in the clear")
    scope = f"repository:{reference.repository}:pull"
    query = urlencode({"service": fields.get("service", ""), "scope": scope})
    with _open(realm._replace(query=f"{realm.query}&{query}".lstrip("&")).geturl(), "GET", basic) as response:
        grant = json.load(response)
    return f"Bearer {grant.get('token') or grant['access_token']}"


def _open(url: str, method: str, authorization: str | None) -> HTTPResponse:
    request = Request(url, method=method, headers={"Accept": ", ".join(_MANIFESTS)})
    if authorization:
        request.add_unredirected_header("Authorization", authorization)
    opener = build_opener(ProxyHandler({} if _is_loopback(urlsplit(url).netloc) else None))
    response: HTTPResponse = opener.open(request, timeout=TIMEOUT_S)
    return response


def _is_loopback(address: str) -> bool:
    return re.fullmatch(r"(localhost|127(\.\d+){3})(:\d+)?", address) is not None
