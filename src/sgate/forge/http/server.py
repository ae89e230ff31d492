"""Sends requests to one server with its credentials, which go to no other, whatever a redirect says."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import re
import ssl
import time
from collections.abc import Iterator, Mapping
from functools import cache
from typing import IO, Any

import httpx

from sgate import __version__
from sgate.forge.errors import ForgeError, MissingError, RefusedError, UnavailableError
from sgate.forge.http.rate_limits import RateLimits
from sgate.forge.payloads import listed, text
from sgate.model.errors import InputError
from sgate.protocol import steady

LOG_LIMIT_BYTES = 1 << 30
_LOG_LIMIT_S = 600
_TIMEOUT = httpx.Timeout(30, connect=10)
_MOST_REDIRECTS = 4
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


class Login:
    """The credentials for a server's `Authorization` header: a fixed token, or none."""

    def __init__(self, token: str = "", scheme: str = "Bearer", user: str = "x-access-token") -> None:
        self._token = token
        self._scheme = scheme
        self._user = user

    def token(self) -> str:
        return self._token

    def renew(self, rejected: str) -> bool:
        """Whether another token is worth a try, after this header was rejected."""
        return False

    def header(self) -> str:
        token = self.token()
        return self.basic() if token and self._scheme == "Basic" else token and f"{self._scheme} {token}"

    def basic(self) -> str:
        return f"Basic {self._encoded(self.token())}"

    def masked(self, text: str) -> str:
        """The text with the token hidden, also in its Basic form."""
        if not self._token:
            return text
        return text.replace(self._encoded(self._token), "***").replace(self._token, "***")

    def _encoded(self, token: str) -> str:
        return base64.b64encode(f"{self._user}:{token}".encode()).decode()


def token_from(variable: str | None, owner: str) -> str:
    """The token in an environment variable. Raises InputError, which names `owner`, if there is none."""
    if not variable:
        raise InputError(f"{owner}: no token; give it `token_env` in the site file")
    token = os.environ.get(variable, "").strip()
    if not token:
        raise InputError(f"{owner}: ${variable} is not set; put the token in it")
    if not re.fullmatch("[!-~]+", token):
        raise InputError(f"{owner}: ${variable} holds more than a token; remove spaces and other lines")
    return token


class Server:
    """An HTTP client for one server. It logs in, heeds rate limits, and raises only ForgeError."""

    def __init__(
        self,
        url: str,
        login: Login,
        limits: RateLimits | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.url = url.rstrip("/")
        self.login = login
        self.limits = limits or RateLimits()
        self._client = httpx.Client(
            headers={"User-Agent": f"sgate/{__version__}", "Accept": "application/json", **(headers or {})},
            timeout=_TIMEOUT,
            verify=_certificates(),
            mounts={f"all://{host}": None for host in _LOOPBACK},  # never through a proxy
        )

    def close(self) -> None:
        self._client.close()

    def send(self, method: str, path: str, body: Any = None, etag: str | None = None) -> httpx.Response:
        """Sends a request, and returns the response if it is a success or 304. `path` may have a query."""
        with self._translated(method, path):
            response = self._send_within_host(method, httpx.URL(self.url + path), body, etag)
            with contextlib.closing(response):
                response.read()
            if response.has_redirect_location:
                raise self._error(RefusedError, method, path, "it redirects elsewhere; check the address")
            return response

    def download(self, path: str, file: IO[bytes], follow_away: bool = False) -> bool:
        """Streams a log into a file. Returns False if the limit on its size or time cut it short.

        With `follow_away`, one redirect to another host is followed, without the credentials.
        """
        with self._translated("GET", path):
            response = self._send_within_host("GET", httpx.URL(self.url + path), stream=True)
            if response.has_redirect_location and follow_away:
                response.close()
                target = _target(response)
                if target.scheme in ("https", response.url.scheme):
                    response = self._send_within_host("GET", target, stream=True, anonymous=True)
            with contextlib.closing(response):
                if response.has_redirect_location:
                    raise self._error(RefusedError, "GET", path, "it redirects to another host")
                moved = response.status_code == 203 or response.url != httpx.URL(self.url + path)
                if moved and "html" in response.headers.get("content-type", ""):
                    raise self._error(RefusedError, "GET", path, "it answers with a page to log in")
                return _copy(response, file)

    def _send_within_host(
        self,
        method: str,
        url: httpx.URL,
        body: Any = None,
        etag: str | None = None,
        *,
        stream: bool = False,
        anonymous: bool = False,
    ) -> httpx.Response:
        """Follows redirects within the address's host, and returns the first that leaves it."""
        headers = {"If-None-Match": etag} if etag else {}
        if stream:
            headers["accept"] = "*/*"
        if body is not None:
            headers["Content-Type"] = "application/json"
        content = None if body is None else json.dumps(body).encode()
        for _ in range(_MOST_REDIRECTS):
            request = httpx.Request(method, url, headers={**self._client.headers, **headers}, content=content)
            request.extensions["timeout"] = _TIMEOUT.as_dict()
            response = self._open(request) if anonymous else self._send_logged_in(request)
            self._check(request, response, anonymous)
            if not response.has_redirect_location or _origin(_target(response)) != _origin(url):
                return response
            response.close()
            url = _target(response)
        raise self._error(RefusedError, method, url.path, "it redirects without end")

    def _send_logged_in(self, request: httpx.Request) -> httpx.Response:
        if steady.now() < (until := self.limits.paused_until):
            wait = f"asks for a pause until {time.strftime('%H:%M:%S', time.localtime(until))}"
            raise UnavailableError(f"{self.url} {wait}", until)
        if header := self.login.header():
            request.headers["Authorization"] = header
        response = self._open(request)
        if response.status_code == 401 and self.login.renew(header):
            response.close()
            request.headers["Authorization"] = self.login.header()
            return self._open(request)
        return response

    def _open(self, request: httpx.Request) -> httpx.Response:
        if request.method == "GET":
            with contextlib.suppress(httpx.RemoteProtocolError, httpx.ReadError):  # a connection gone stale
                return self._client.send(request, stream=True)
        return self._client.send(request, stream=True)

    def _check(self, request: httpx.Request, response: httpx.Response, anonymous: bool) -> None:
        """Notes the response's rate limits, and raises the ForgeError that its status calls for."""
        status = response.status_code
        error_text = _error_text(response) if status >= 400 else ""
        is_write = request.method != "GET" and not request.url.path.endswith(
            "/graphql"
        )  # only queries go there
        limited = not anonymous and self.limits.note(status, response.headers, error_text, is_write)
        if status < 400:
            return
        why = f"{status} {error_text or response.reason_phrase}"
        method, path = request.method, request.url.path
        if limited or status in (401, 408, 429) or (status >= 500 and status != 501):
            raise self._error(UnavailableError, method, path, why, self.limits.paused_until)
        kind = MissingError if status in (404, 410) else RefusedError
        raise self._error(kind, method, path, why, status, self._tidied(error_text or response.reason_phrase))

    @contextlib.contextmanager
    def _translated(self, method: str, path: str) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            raise self._error(UnavailableError, method, path, str(error) or type(error).__name__) from None
        except (httpx.InvalidURL, UnicodeError) as error:
            raise self._error(RefusedError, method, path, str(error)) from None

    def _error(self, kind: type[ForgeError], method: str, path: str, why: str, *more: Any) -> ForgeError:
        return kind(
            f"{httpx.URL(self.url).host}: {method} {path.partition('?')[0]}: {self._tidied(why)}", *more
        )

    def _tidied(self, words: str) -> str:
        return " ".join(self.login.masked(words).split())[:300]


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _target(response: httpx.Response) -> httpx.URL:
    return response.url.join(response.headers["location"]).copy_with(userinfo=b"")


def _error_text(response: httpx.Response) -> str:
    with contextlib.closing(response):
        content = response.read()
    try:
        data = json.loads(content)
    except ValueError:
        is_plain = "text/plain" in response.headers.get("content-type", "")
        return content.decode(errors="replace") if is_plain else ""
    errors = listed(data, "errors")
    details = [error if isinstance(error, str) else text(error, "message", "code") for error in errors]
    return "; ".join(filter(None, [text(data, "message"), *details]))


def _copy(response: httpx.Response, file: IO[bytes]) -> bool:
    deadline = time.monotonic() + _LOG_LIMIT_S
    for chunk in response.iter_bytes():
        file.write(chunk)
        if file.tell() > LOG_LIMIT_BYTES or time.monotonic() > deadline:
            return False
    return True


@cache
def _certificates() -> ssl.SSLContext:
    """The trusted certificates: httpx's, and the system's, where a company keeps its own authority."""
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context
