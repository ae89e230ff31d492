"""Decides who may see the pages: by token, or by the Unix user at the other end of a local connection."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import hmac
import ipaddress
import os
import re
import secrets
import socket
import struct
from collections.abc import Iterator
from urllib.parse import quote, urlsplit

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

from sgate.model.errors import InputError, SgateError
from sgate.model.site import ServerSettings
from sgate.protocol.files import read_plain, write_atomically
from sgate.protocol.private import make_folder
from sgate.store.home import Home
from sgate.web.token_address import retry_with_fragment, take_token

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_HEADER = struct.Struct("=IHHII")  # nlmsghdr
_QUERY = struct.Struct("=BBxxI36s4x8s")  # inet_diag_req_v2
_ANSWER = struct.Struct("=4x4s56xII")  # inet_diag_msg: the ports, the user and the inode
_ANY_STATE, _NO_COOKIE = 0xFFFFFFFF, b"\xff" * 8
_COOKIE = "sgate"
_COOKIE_LIFE_S = 30 * 86400
_FIRST_HUMAN_UID = 1000  # lower user ids are the system's
_FORWARDING_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip", "x-original-")


class Access:
    """Checks each request for a page against the `server` settings.

    It admits the token or its cookie, and a trusted proxy. A server on loopback without `token_env` makes its
    own token (`made_token`), and admits its own Unix user without it. Raises InputError for settings that
    would let anyone read the logs.
    """

    def __init__(self, settings: ServerSettings, home: Home) -> None:
        url = urlsplit(settings.url or "")
        self.prefix = url.path.rstrip("/")
        self._public_host, self._https = url.hostname, url.scheme == "https"
        self._loopback = _is_loopback(settings.host)
        self._proxies = [ipaddress.ip_network(proxy, strict=False) for proxy in settings.trusted_proxies]
        given = os.environ.get(settings.token_env, "") if settings.token_env else ""
        self._token = os.fsencode(given.strip())
        if settings.token_env and not self._token:
            raise InputError(f"{settings.token_env} is empty or not set. `server.token_env` names it.")
        if not (self._loopback or self._token or self._proxies):
            raise InputError(
                f"On {settings.host}, anyone who reaches this machine could read every log. Set "
                "`server.token_env` or `server.trusted_proxies` in the site file, or listen on 127.0.0.1."
            )
        self.made_token = own_token(home) if self._loopback and not self._token else None
        if self.made_token:
            self._token = self.made_token.encode()
        # Browsers send a cookie to every port of a host, so it must not be the token itself.
        self._cookie_value = hmac.new(self._token, b"pages", hashlib.sha256).hexdigest()

    def refusal(self, request: Request) -> Response | None:
        """The response that turns a request away, or None if it may see the pages."""
        if self._token and self._has_token(request):
            return None
        if self._is_proxy(request):
            # Any web site can point its own name at 127.0.0.1, and then read what a browser gets from there.
            host = _host_named(request)
            if self._loopback and not (_is_loopback(host) or host == self._public_host):
                return PlainTextResponse("This is not the server's name. Set `server.url` to use it.\n", 403)
            return None
        if self.made_token and _is_direct(request) and _user_of(request) == os.geteuid():
            return None
        if not self._token:
            return PlainTextResponse("Only `server.trusted_proxies` may ask for pages.\n", 403)
        text = "Give the server's token: as the password, as a bearer token, or once as ?token=.\n"
        if self.made_token:
            text += "It is in the link that `sgate serve` printed when it started.\n"
        return PlainTextResponse(text, 401, {"WWW-Authenticate": 'Basic realm="sgate"'})

    def cookie_for(self, request: Request) -> str | None:
        """The Set-Cookie value for a browser that came with ?token=, so that it can follow links."""
        if not self._is_in_address(request):
            return None
        rules = f"Max-Age={_COOKIE_LIFE_S}; Path={self.prefix or '/'}; HttpOnly; SameSite=Lax"
        return f"{_COOKIE}={self._cookie_value}; {rules}{'; Secure' * self._https}"

    def redirection(self, request: Request) -> Response | None:
        """The response that takes a browser from an address with ?token=, right or wrong, to one without.

        Other clients are answered where they ask, since they may keep no cookie.
        """
        is_given, rest = take_token(request.scope["query_string"], self._token)
        if rest is None or "text/html" not in request.headers.get("accept", "").lower():
            return None
        path = quote(request.scope["path"].lstrip("/"), safe="/@+=")  # after // would come a host's name
        address = f"{self.prefix}/{path}{'?' * bool(rest)}{rest.decode('latin-1')}"
        if not is_given and b"#" in self._token:
            return retry_with_fragment(address)
        return RedirectResponse(address, 303)

    def query_of(self, request: Request) -> bytes:
        """A request's query without the token, which no page may see and put into a link."""
        query: bytes = request.scope["query_string"]
        rest = take_token(query, self._token)[1]
        return query if rest is None else rest

    def _is_in_address(self, request: Request) -> bool:
        return take_token(request.scope["query_string"], self._token)[0]

    def _has_token(self, request: Request) -> bool:
        if self._is_in_address(request):
            return True
        if hmac.compare_digest(request.cookies.get(_COOKIE, "").encode(), self._cookie_value.encode()):
            return True
        return any(hmac.compare_digest(token, self._token) for token in _offered_tokens(request))

    def _is_proxy(self, request: Request) -> bool:
        if not request.client or not self._proxies:
            return False
        peer = ipaddress.ip_address(request.client.host)
        if not any(peer in network for network in self._proxies):
            return False
        # Any user of this machine can connect from its addresses, so a local peer's user counts too.
        if (user := _user_of(request)) is None:
            return not peer.is_loopback and request.client.host != request.scope["server"][0]
        return user < _FIRST_HUMAN_UID or user == os.geteuid()


def own_token(home: Home) -> str:
    """The token in sgate's home. It is made anew if it is missing, or others could have read or chosen it."""
    file = home.root / "pages-token"
    with contextlib.suppress(OSError):
        status, token = file.lstat(), read_plain(file).strip()
        if status.st_uid == os.geteuid() and not status.st_mode & 0o077 and re.fullmatch(rb"\w{32,}", token):
            return token.decode()
    made = secrets.token_hex(24)
    try:
        make_folder(home.root)
        write_atomically(file, f"{made}\n", 0o600)
    except OSError as error:
        raise SgateError(
            f"Cannot write {file}: {error.strerror}. Set SGATE_HOME to another folder."
        ) from None
    return made


def _user_of(request: Request) -> int | None:
    return user_at(request.client, request.scope["server"]) if request.client else None


def user_at(client: tuple[str, int], server: tuple[str, int]) -> int | None:
    """The id of the local user who owns the client's end of a TCP connection, by Linux's sock_diag.

    None if the client is on another machine or has gone, or if the kernel does not tell.
    """
    try:
        theirs, ours = (ipaddress.ip_address(host) for host, _ in (client, server))
        ports = struct.pack("!HH", client[1], server[1])
        ends = ports + theirs.packed.ljust(16, b"\0") + ours.packed.ljust(16, b"\0")
        family = socket.AF_INET if theirs.version == 4 else socket.AF_INET6
        answer = _query_kernel(_QUERY.pack(family, socket.IPPROTO_TCP, _ANY_STATE, ends, _NO_COOKIE))
        if _HEADER.unpack_from(answer)[1] != _SOCK_DIAG_BY_FAMILY:
            return None
        found, user, inode = _ANSWER.unpack_from(answer, _HEADER.size)
    except (OSError, ValueError, AttributeError, struct.error):  # only Linux has AF_NETLINK
        return None
    # The kernel may answer with a listener on the client's port, and reports a closed socket as root's.
    return int(user) if found == ports and inode else None


def _query_kernel(query: bytes) -> bytes:
    header = _HEADER.pack(_HEADER.size + len(query), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.settimeout(1)
        kernel.connect((0, 0))
        kernel.send(header + query)
        return kernel.recv(8192)


def _is_direct(request: Request) -> bool:
    """Whether a request shows no sign of a proxy, which the server's own user may run for others.

    The only sign of nginx may be that it speaks HTTP/1.0.
    """
    is_forwarded = any(name.startswith(_FORWARDING_HEADERS) for name in request.headers)
    return not is_forwarded and request.scope["http_version"] != "1.0" and _is_loopback(_host_named(request))


def _offered_tokens(request: Request) -> Iterator[bytes]:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        yield value.strip().encode("latin-1")
        return
    with contextlib.suppress(ValueError):
        yield base64.b64decode(value).partition(b":")[2]


def _host_named(request: Request) -> str:
    try:
        return urlsplit("//" + request.headers.get("host", "localhost")).hostname or ""
    except ValueError:
        return ""


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
