"""The server's middleware and its check of access, called without a socket."""

import asyncio
from dataclasses import replace
from urllib.parse import quote, quote_plus

import httpx
import pytest
from starlette.responses import PlainTextResponse

from sgate.model.errors import InputError
from sgate.model.site import ServerSettings
from sgate.store.home import Home
from sgate.web import middleware
from sgate.web.access import Access
from sgate.web.middleware import CommonMiddleware

OPEN = ServerSettings(host="0.0.0.0")
WITH_TOKEN = replace(OPEN, token_env="PAGES_TOKEN")
BROWSER = {"Accept": "text/html,*/*;q=0.8"}


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("PAGES_TOKEN", "sesame")


async def echo_path(scope, receive, send):
    await PlainTextResponse(scope["path"])(scope, receive, send)


def ask(settings, path="/runs", method="GET", peer="127.0.0.1", deliver=None, **options):
    transport = httpx.ASGITransport(
        CommonMiddleware(echo_path, Access(settings, Home.find()), deliver), client=(peer, 1)
    )
    client = httpx.AsyncClient(transport=transport, base_url="http://localhost:8080")
    return asyncio.run(client.request(method, path, **options))


def test_on_loopback_a_user_whom_the_kernel_does_not_name_needs_the_token():
    assert ask(ServerSettings()).status_code == 401
    assert ask(ServerSettings(trusted_proxies=("127.0.0.1",))).status_code == 401


def test_an_open_address_needs_a_guard_that_is_really_set(monkeypatch):
    with pytest.raises(InputError, match="token_env"):
        Access(OPEN, Home.find())
    monkeypatch.setenv("PAGES_TOKEN", " ")
    with pytest.raises(InputError, match="PAGES_TOKEN"):
        Access(WITH_TOKEN, Home.find())


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({}, 401),
        ({"headers": {"Authorization": "Bearer sesame"}}, 200),
        ({"headers": {"Authorization": "Bearer sesam"}}, 401),
        ({"headers": {"Authorization": b"Basic \xff"}}, 401),
        ({"headers": {"Cookie": "sgate=sesame"}}, 401),
        ({"auth": ("anyone", "sesame")}, 200),
        ({"params": {"token": "sésame"}}, 401),
        ({"path": "/metrics"}, 401),
        ({"path": "/healthz"}, 200),
    ],
)
def test_a_token_guards_all_but_the_health_check(options, status):
    assert ask(WITH_TOKEN, **options).status_code == status


def test_a_token_in_the_address_becomes_a_cookie_that_does_not_hold_it():
    cookie = ask(WITH_TOKEN, "/runs?token=sesame").headers["Set-Cookie"]
    assert "sesame" not in cookie and "HttpOnly" in cookie
    assert ask(WITH_TOKEN, headers={"Cookie": cookie.partition(";")[0]}).status_code == 200
    assert "Set-Cookie" not in ask(WITH_TOKEN, "/runs?token=no").headers


@pytest.mark.parametrize("secret", ["a+b/c==", "a b", "a&b=c", "100%", "a%2Bb", "s\xe9same", "a;b?"])
def test_a_token_counts_whether_pasted_or_encoded(monkeypatch, secret):
    monkeypatch.setenv("PAGES_TOKEN", secret)
    for written in (secret, quote(secret, safe=""), quote_plus(secret)):
        path = f"/runs?pr=1&token={written}&q=a+b"
        assert ask(WITH_TOKEN, path).status_code == 200
        answer = ask(WITH_TOKEN, path, headers=BROWSER)
        assert answer.headers["Location"] == "/runs?pr=1&q=a+b" and "Set-Cookie" in answer.headers
    for wrong in (secret[:-1], f"{secret}x", ""):
        assert ask(WITH_TOKEN, f"/runs?token={wrong}").status_code == 401


@pytest.mark.parametrize(
    ("url", "path", "location"),
    [
        (None, "/?token=no&token", "/"),
        (None, "http://localhost:8080//example.org?token=no", "/example.org"),
        (None, "/%5Cexample.org?token=no", "/%5Cexample.org"),
        ("https://ci.example.org/ci", "/ci/runs/1/jobs/%C3%A9+@?token=no", "/ci/runs/1/jobs/%C3%A9+@"),
        ("https://ci.example.org/ci", "/runs?token=no&a_token=1", "/ci/runs?a_token=1"),
    ],
)
def test_a_browser_is_led_to_the_same_page_without_the_token(url, path, location):
    answer = ask(replace(WITH_TOKEN, url=url), path, headers=BROWSER)
    assert (answer.status_code, answer.headers["Location"]) == (303, location)
    assert "Set-Cookie" not in answer.headers


def test_a_proxy_is_known_by_its_own_address():
    settings = replace(OPEN, trusted_proxies=("192.0.2.0/24",))
    assert ask(settings, peer="192.0.2.5").status_code == 200
    assert ask(settings, headers={"X-Forwarded-For": "192.0.2.5"}).status_code == 403


@pytest.mark.parametrize(
    ("path", "routed"), [("/ci/runs/", "/runs"), ("/runs", "/runs"), ("/ci", "/"), ("/cis", "/cis")]
)
def test_a_proxy_may_keep_the_prefix_or_take_it_off(path, routed):
    assert ask(replace(WITH_TOKEN, url="https://ci.example.org/ci"), path, auth=("", "sesame")).text == routed


@pytest.mark.parametrize("path", ["/", "/webhook", "/webhooks/gitea", "/hooks/a/b"])
def test_a_webhook_needs_no_token_and_reaches_the_bot_as_sent(path):
    def deliver(headers, body):
        return 202, f"{headers['x-github-event']} {body!r}"

    answer = ask(
        WITH_TOKEN, path, "POST", deliver=deliver, headers={"X-GitHub-Event": "ping"}, content=b"{ }"
    )
    assert (answer.status_code, answer.text) == (202, "ping b'{ }'")


def test_a_webhook_is_bounded_whether_or_not_it_says_its_length(monkeypatch):
    async def pieces():
        yield b"x" * 6
        yield b"x" * 6

    monkeypatch.setattr(middleware, "MOST_WEBHOOK_BYTES", 10)
    for content in (b"x" * 12, pieces()):
        assert ask(WITH_TOKEN, "/webhook", "POST", deliver=pytest.fail, content=content).status_code == 413


def test_pages_are_read_only():
    assert ask(ServerSettings(), "/runs/1", "DELETE").status_code == 405
