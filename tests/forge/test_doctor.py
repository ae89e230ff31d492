"""The checks of `sgate doctor` on the bot's repositories."""

import contextlib
from functools import partial

import pytest

from sgate.bot.doctor import check_repository
from sgate.model.site import AppSettings, RepoSettings, ServerSettings, Site
from tests.support.project import Project

PIPELINE = {"sgate.yml": "name: ci\nstages: {test: {run: make}}\n"}
SCOPES = ("write:repository", "write:issue", "read:user", "read:organization")
SECRET = "secret-5c1e90d7"


@pytest.fixture
def doctor(monkeypatch):
    """Gives the messages of the checks that are not ok, by `STATUS CHECK`."""

    def faults(repo, token, runs_bot=True, **entry):
        monkeypatch.setenv("FORGE_TOKEN", token)
        entry = {"name": repo.name, "api_url": repo.forge.api_url, "token_env": "FORGE_TOKEN", **entry}
        site = Site(server=ServerSettings(url="http://127.0.0.1:1"))
        checks = list(check_repository(site, RepoSettings(forge=repo.forge.kind, **entry), runs_bot))
        assert not any(secret in repr(checks) for secret in (token, SECRET) if secret)
        return {f"{each.status} {each.check}": each.message for each in checks if each.status != "ok"}

    return faults


def token_of(server, login):
    return server.new_token(login, *SCOPES) if server.kind == "gitea" else server.token(login)


def test_each_step_of_the_set_up_is_asked_for_until_it_is_done(server, doctor, monkeypatch):
    repo = server.repository({"README": ""}, private=True)
    repo.grant("bot", "admin")
    token = token_of(server, "bot")

    faults = partial(doctor, repo, token, webhook_secret_env="HOOK")
    found = faults()
    assert list(found) == ["failed variables", "failed pipeline", "warning webhook"]
    assert "$HOOK is not set" in found["failed variables"]
    assert "main has no sgate.yml" in found["failed pipeline"]
    monkeypatch.setenv("HOOK", SECRET)
    repo.push("maintainer", "main", {"sgate.yml": "stages:\n  test: {rum: make}\n"})
    assert faults()["failed pipeline"].startswith("On main, sgate.yml:2: ")
    repo.push("maintainer", "main", PIPELINE)
    repo.protect(statuses=["sgate/other"])
    assert "main does not require sgate/ci" in faults()["warning gate"]
    repo.protect(statuses=["sgate/ci"])
    repo.add_webhook("http://127.0.0.1:1/webhook", SECRET)
    assert faults() == {}
    assert server.kind == "gitea" or {
        request.method for request in server.requests if "/api/" in request.path
    } == {"GET"}


def test_a_login_that_cannot_do_the_work(server, doctor, monkeypatch):
    repo = server.repository(PIPELINE, private=True)
    repo.grant("reader", "read")
    faults = partial(doctor, repo)
    assert "Put a new one in $FORGE_TOKEN" in faults("0badc0de")["failed login"]
    assert "Check `name`" in faults(server.token("bot"), name="maintainer/typo")["failed repository"]
    assert "may not write" in faults(token_of(server, "reader"))["failed rights"]
    pasted = f"ghp_{'a1' * 18}"
    assert "$*** is not set" in faults(pasted, token_env=pasted)["failed variables"]
    if server.kind == "gitea":
        weak = server.new_token("bot", "write:repository", "read:issue", "read:user", "read:organization")
        assert "lacks write:issue." in faults(weak)["failed rights"]
        return
    server.scopes = "public_repo"
    assert "lacks the scope `repo`" in faults(server.token("bot"))["failed rights"]
    server.scopes = None
    assert "not checked" in faults(server.token("bot"))["warning rights"]
    app = AppSettings(server.app_id, server.app_key_file())
    server.app_permissions["statuses"] = "read"
    server.app_webhook = {"url": "http://127.0.0.1:1/webhook"}
    monkeypatch.setenv("HOOK", SECRET)
    found = faults("", app=app, webhook_secret_env="HOOK")
    assert "Grant Commit statuses: write" in found["failed rights"]
    assert "has no secret" in found["warning webhook"]
    assert "Check the App's `id`" in faults("", app=AppSettings("1", app.key_file))["failed login"]
    repo.has_app = False
    assert "Install it" in faults("", app=app)["failed repository"]


def test_only_those_with_the_bots_credentials_are_failed(server, doctor, tmp_path):
    repo = server.repository(PIPELINE)
    assert "failed login" in doctor(repo, "0badc0de", runs_bot=False)
    assert "warning login" in doctor(repo, "0badc0de", runs_bot=False, webhook_secret_env="HOOK")
    with contextlib.closing(Project(tmp_path, "local")) as project:
        place = {"name": repo.name, "forge": server.kind, "api_url": server.api_url}
        project.site["repos"] = [place | {"token_env": "UNSET_TOKEN"}]
        report = project.json("doctor")
        assert (report["unchecked"], report["checks"][-1]["repository"]) == (["variables"], repo.name)
        assert (
            "failed  variables   $UNSET_TOKEN is not set" in project.sgate("doctor", "--bot", expect=1).stdout
        )
