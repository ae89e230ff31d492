import contextlib

import pytest

from sgate.forge.api import open_forge
from sgate.model.site import AppSettings, RepoSettings
from tests.support.gitea import Gitea
from tests.support.github import GitHub


@pytest.fixture(scope="module", params=["gitea", "github"])
def server(request):
    with {"gitea": Gitea, "github": GitHub}[request.param]() as running:
        yield running


@pytest.fixture
def connect(monkeypatch):
    """Opens sgate's client for a repository of either server."""
    with contextlib.ExitStack() as stack:

        def connected(repo, login="bot", app=False, limits=None, **settings):
            server = repo.forge
            monkeypatch.setenv("FORGE_TOKEN", server.token(login))
            entry = {"app": AppSettings(server.app_id, server.app_key_file())} if app else {}
            entry = {"api_url": server.api_url, "token_env": "FORGE_TOKEN", **entry, **settings}
            forge = open_forge(RepoSettings(repo.name, server.kind, **entry), limits)
            return stack.enter_context(contextlib.closing(forge))

        yield connected
