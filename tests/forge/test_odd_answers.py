"""Servers that answer as no forge should."""

import contextlib
import io
import json

import pytest

from sgate.forge.api import open_forge
from sgate.forge.errors import RefusedError, UnavailableError
from sgate.model.forge import Pull, Role
from sgate.model.site import RepoSettings
from tests.support.loopback import Loopback

HEAD = "a" * 40


@pytest.fixture
def elsewhere():
    with Loopback(lambda request: (200, {}, b"[]")) as server:
        yield server


@pytest.fixture
def answered(monkeypatch):
    monkeypatch.setenv("FORGE_TOKEN", "token-91c2")
    with contextlib.ExitStack() as stack:

        def client(answer, kind="github"):
            server = stack.enter_context(Loopback(answer))
            forge = open_forge(RepoSettings("acme/ring", kind, server.url, "FORGE_TOKEN"))
            return stack.enter_context(contextlib.closing(forge))

        yield client


def always(data, **headers):
    return lambda request: (200, headers, json.dumps(data).encode())


def test_a_link_or_redirect_to_another_server_is_not_followed(answered, elsewhere):
    def paged(request):
        number = int(request.query.get("page", 1))
        link = f'<{elsewhere.url}/pulls?page=2>; rel="next"'
        return always([{"number": number, "head": {"sha": HEAD}}], Link=link)(request)

    assert [each.number for each in answered(paged).pulls()] == [1, 2]
    with pytest.raises(RefusedError, match="redirects elsewhere"):
        answered(lambda request: (307, {"Location": elsewhere.url}, b"")).add_comment(1, "hello")
    with pytest.raises(RefusedError, match="without end"):
        answered(lambda request: (302, {"Location": "/again"}, b"")).pulls()
    assert elsewhere.requests == []


def test_a_logs_storage_may_not_redirect_further(answered, elsewhere):
    with Loopback(lambda request: (302, {"Location": elsewhere.url}, b"")) as storage:
        forge = answered(lambda request: (302, {"Location": storage.url}, b""))
        with pytest.raises(RefusedError, match="another host"):
            forge.save_job_log(1, io.BytesIO())
    assert len(storage.requests) == 1 and elsewhere.requests == []


def test_a_renamed_repository_is_followed_with_the_same_request(answered):
    def moved(request):
        if request.path.startswith("/repos/"):
            return 307, {"Location": "/repositories/5/issues/1/comments"}, b""
        assert request.headers["authorization"] == "Bearer token-91c2"
        return always({"id": 3, **json.loads(request.content)})(request)

    assert answered(moved).add_comment(1, "hello").body == "hello"


def test_git_gets_no_token_for_another_host_and_no_odd_address(answered):
    other = answered(always({"clone_url": "https://mirror.example.org/acme/ring.git"}))
    assert not any("Authorization" in value for value in other.git_environment().values())
    assert answered(always({"clone_url": "--upload-pack=x"})).git_url().startswith("http://127.0.0.1:")


@pytest.mark.parametrize("kind", ["github", "gitea"])
def test_sparse_answers_are_read_and_grant_nothing(answered, kind):
    listed = [
        {"number": 1, "head": {"sha": HEAD, "repo": None}, "user": None},
        {"number": 2, "head": {"sha": "-x"}},
        7,
    ]
    [pull] = answered(always(listed), kind).pulls()

    assert pull == Pull(1, HEAD, "", fork=True, seen=pull.seen)
    assert answered(always({"role_name": "maintain"}), kind).role("someone") is Role.NONE


@pytest.mark.parametrize("content", [b"<html>Log in</html>", b'{"message": "busy"}', b'[{"num'])
def test_an_answer_that_is_no_list_is_not_taken_for_an_empty_one(answered, content):
    with pytest.raises(UnavailableError):
        answered(lambda request: (200, {}, content)).pulls()
