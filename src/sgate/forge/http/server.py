"""Requests to one server, with its credentials. They go to no other, whatever a redirect or a link says."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import re
import ssl
import time
from collections.abc import Iterator
from functools import cache
from typing import IO, Any

import httpx

from sgate import __version__
from sgate.forge.errors import ForgeError, MissingError, RefusedError, UnavailableError
from sgate.forge.http.rate_limits import RateLimits
from sgate.forge.payloads import listed, text
from sgate.model.errors import InputError

LOG_LIMIT_BYTES = 1 << 30
_LOG_LIMIT_S = 600
_TIMEOUT = httpx.Timeout(30, connect=10)
_MOST_REDIRECTS = 4
_GITHUBS_OWN = re.compile(
    r"https://api\.(github|[^/]+\.ghe)\.com$"
)  # Enterprise Server has no limits by default
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


class Login:
    """A fixed token, or none."""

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
        if not self._token:
            return text
        return text.replace(self._encoded(self._token), "***").replace(self._token, "***")

    def _encoded(self, token: str) -> str:
        return base64.b64encode(f"{self._user}:{token}".encode()).decode()


def token_from(variable: str | None, owner: str) -> str:
    if not variable:
        raise InputError(f"{owner}: no token; give it `token_env` in the site file")
    token = os.environ.get(variable, "").strip()
    if not token:
        raise InputError(f"{owner}: ${variable} is not set; put the token in it")
    if not re.fullmatch("[!-~]+", token):
        raise InputError(f"{owner}: ${variable} holds more than a token; remove spaces and other lines")
    return token


class Server:
    def __init__(self, url: str, login: Login, accept: str = "application/json") -> None:
        self.url = url.rstrip("/")
        self.login = login
        self.limits = RateLimits(limits_writes=bool(_GITHUBS_OWN.match(self.url)))
        self._client = httpx.Client(
            headers={"User-Agent": f"sgate/{__version__}", "Accept": accept},
            timeout=_TIMEOUT,
            verify=_certificates(),
            mounts={f"all://{host}": None for host in _LOOPBACK},  # never through a proxy
        )

    def close(self) -> None:
        self._client.close()

    def send(self, method: str, path: str, body: Any = None, etag: str | None = None) -> httpx.Response:
        """The answer, if it is a success or 304. `path` may have a query."""
        with self._translated(method, path):
            answer = self._within(method, httpx.URL(self.url + path), body, etag)
            with contextlib.closing(answer):
                answer.read()
            if answer.has_redirect_location:
                raise self._error(RefusedError, method, path, "it redirects elsewhere; check the address")
            return answer

    def download(self, path: str, file: IO[bytes], leave: bool = False) -> bool:
        """False if cut short. With `leave`, one redirect to another host is followed, as a stranger."""
        with self._translated("GET", path):
            answer = self._within("GET", httpx.URL(self.url + path), stream=True)
            if answer.has_redirect_location and leave:
                answer.close()
                target = _target(answer)
                if target.scheme in ("https", answer.url.scheme):
                    answer = self._within("GET", target, stream=True, stranger=True)
            with contextlib.closing(answer):
                if answer.has_redirect_location:
                    raise self._error(RefusedError, "GET", path, "it redirects to another host")
                moved = answer.status_code == 203 or answer.url != httpx.URL(self.url + path)
                if moved and "html" in answer.headers.get("content-type", ""):
                    raise self._error(RefusedError, "GET", path, "it answers with a page to log in")
                return _copy(answer, file)

    def _within(
        self,
        method: str,
        url: httpx.URL,
        body: Any = None,
        etag: str | None = None,
        *,
        stream: bool = False,
        stranger: bool = False,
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
            answer = self._open(request) if stranger else self._logged_in(request)
            self._check(request, answer, stranger)
            if not answer.has_redirect_location or origin(_target(answer)) != origin(url):
                return answer
            answer.close()
            url = _target(answer)
        raise self._error(RefusedError, method, url.path, "it redirects without end")

    def _logged_in(self, request: httpx.Request) -> httpx.Response:
        if time.time() < (until := self.limits.paused_until):
            wait = f"asks for a pause until {time.strftime('%H:%M:%S', time.localtime(until))}"
            raise UnavailableError(f"{self.url} {wait}", until)
        if header := self.login.header():
            request.headers["Authorization"] = header
        answer = self._open(request)
        if answer.status_code == 401 and self.login.renew(header):
            answer.close()
            request.headers["Authorization"] = self.login.header()
            return self._open(request)
        return answer

    def _open(self, request: httpx.Request) -> httpx.Response:
        if request.method == "GET":
            with contextlib.suppress(httpx.RemoteProtocolError, httpx.ReadError):  # a connection gone stale
                return self._client.send(request, stream=True)
        return self._client.send(request, stream=True)

    def _check(self, request: httpx.Request, answer: httpx.Response, stranger: bool) -> None:
        status = answer.status_code
        said = _complaint(answer) if status >= 400 else ""
        limited = not stranger and self.limits.note(status, answer.headers, said, request.method != "GET")
        if status < 400:
            return
        why = f"{status} {said or answer.reason_phrase}"
        if limited or status in (401, 408, 429) or (status >= 500 and status != 501):
            raise self._error(
                UnavailableError, request.method, request.url.path, why, self.limits.paused_until
            )
        kind = MissingError if status in (404, 410) else RefusedError
        raise self._error(kind, request.method, request.url.path, why, status)

    @contextlib.contextmanager
    def _translated(self, method: str, path: str) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            raise self._error(UnavailableError, method, path, str(error) or type(error).__name__) from None
        except (httpx.InvalidURL, UnicodeError) as error:
            raise self._error(RefusedError, method, path, str(error)) from None

    def _error(self, kind: type[ForgeError], method: str, path: str, why: str, *more: Any) -> ForgeError:
        why = " ".join(self.login.masked(why).split())[:300]
        return kind(f"{httpx.URL(self.url).host}: {method} {path.partition('?')[0]}: {why}", *more)


def origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _target(answer: httpx.Response) -> httpx.URL:
    return answer.url.join(answer.headers["location"]).copy_with(userinfo=b"")


def _complaint(answer: httpx.Response) -> str:
    with contextlib.closing(answer):
        content = answer.read()
    try:
        data = json.loads(content)
    except ValueError:
        return (
            content.decode(errors="replace") if "text/plain" in answer.headers.get("content-type", "") else ""
        )
    details = [
        each if isinstance(each, str) else text(each, "message", "code") for each in listed(data, "errors")
    ]
    return "; ".join(filter(None, [text(data, "message"), *details]))


def _copy(answer: httpx.Response, file: IO[bytes]) -> bool:
    deadline = time.monotonic() + _LOG_LIMIT_S
    for chunk in answer.iter_bytes():
        file.write(chunk)
        if file.tell() > LOG_LIMIT_BYTES or time.monotonic() > deadline:
            return False
    return True


@cache
def _certificates() -> ssl.SSLContext:
    """Also the system's, where a company keeps its own authority."""
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context
