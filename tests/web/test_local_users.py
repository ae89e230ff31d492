"""Who on the server's own machine gets the pages, over real sockets."""

import contextlib
import os
import socket
import subprocess

import pytest

from sgate.store.home import Home
from sgate.web.access import own_token, user_at
from tests.support.tools import require

pytestmark = pytest.mark.slow

NOBODY, DAEMON = 65534, 1


@contextlib.contextmanager
def started(project, host="127.0.0.1"):
    """The server's address, and the link with its token."""
    server = project.start("serve", "--listen", f"{host}:0")
    try:
        yield [server.stdout.readline().split()[-1] for _ in range(2)]
    finally:
        server.terminate()
    project.finish(server)


def status(url, *options, user=None):
    curl = ["curl", "-qsg", "--noproxy", "*", "-o", os.devnull, "-w", "%{http_code}", *options, url]
    return int(subprocess.run(curl, user=user, cwd="/", capture_output=True, check=True).stdout)


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_only_the_servers_user_needs_no_token(project, host):
    require("curl", root=True)
    with started(project, host) as (url, link):
        for path in ("/", "/api/runs", "/metrics"):
            assert (status(url + path), status(url + path, user=NOBODY)) == (200, 401)
        assert status(url, user=DAEMON) == 401
        assert status(link, user=NOBODY) == status(f"{url}/healthz", user=NOBODY) == 200
        for header in ("X-Forwarded-For: 192.0.2.1", "Via: 1.1 proxy", "Host: ci.example.org", "Host: ["):
            assert (status(url, "-H", header), status(link, "-H", header)) == (401, 200)
        assert status(url, "--http1.0") == 401


def test_a_trusted_proxy_on_this_machine_is_not_just_any_user(project):
    require("curl", root=True)
    project.site["server"] = {"trusted_proxies": "127.0.0.1", "url": "https://ci.example.org"}
    with started(project) as (url, link):
        assert link.startswith("https://ci.example.org/?token=")
        answers = [status(url, "-H", "Host: ci.example.org", user=user) for user in (None, DAEMON, NOBODY)]
        assert answers == [200, 200, 401]
        assert status(url, "-H", "Host: localhost.example.org") == 403


def test_a_client_that_has_gone_has_no_user():
    with socket.create_server(("127.0.0.1", 0)) as server:
        here = server.getsockname()
        with socket.create_connection(here) as client:
            there = client.getsockname()
            assert user_at(there, here) == os.geteuid()
        assert user_at(there, here) is None
        assert user_at(here, ("127.0.0.1", 1)) is None


def test_the_token_stays_the_same_while_it_is_private():
    home = Home.find()
    token, file = own_token(home), home.root / "pages-token"
    assert own_token(home) == token and file.stat().st_mode & 0o777 == 0o600
    file.chmod(0o644)
    assert own_token(home) != token and file.stat().st_mode & 0o777 == 0o600
    file.write_text("")
    assert len(own_token(home)) == len(token)
