import contextlib
import time

import pytest

from sgate.bot.context import BotResources, RepoContext
from sgate.bot.intake import unanswered
from sgate.bot.intake.inbox import acknowledge, receive_new
from sgate.bot.intake.sync_pull import sync_pull
from sgate.bot.text import replies
from sgate.forge.api import open_forge
from sgate.model.site import RepoSettings, Site
from sgate.store.home import Home

pytestmark = pytest.mark.slow


@pytest.fixture
def repo(github):
    repo = github.repository({"a.txt": ""})
    repo.push("writer", "change", {"b.txt": ""})
    repo.open_pull("writer", "change")
    return repo


@pytest.fixture
def context(repo, github, monkeypatch):
    """No thread does its tasks."""
    monkeypatch.setenv("FORGE_TOKEN", github.token("bot"))
    monkeypatch.setattr(unanswered, "_WRITER_S", 600)
    settings = RepoSettings(repo.name, api_url=github.api_url, token_env="FORGE_TOKEN")
    with contextlib.closing(open_forge(settings)) as forge:
        yield RepoContext(BotResources(Site(), Home.find(), None), settings, forge, "key", lambda *_: None)


def is_acknowledged(context, repo, login):
    number = repo.comment(login, 1, "/bot run")
    receive_new(context, context.forge.comments(1)[-1])
    acknowledge(context, number, 1)
    with context.reading() as store:
        return store.outbox.has(unanswered.answer_key(number))


def test_a_writers_many_commands_cost_one_question_and_a_stranger_gets_no_answer(context, repo, github):
    logins = ["writer", "outsider", "writer", "outsider", "writer"]
    assert [is_acknowledged(context, repo, login) for login in logins] == [True, False, True, False, True]
    assert sum(each.path.endswith("/writer/permission") for each in github.requests) == 1


def test_a_first_answer_is_no_ground_for_obeying(context, repo):
    assert is_acknowledged(context, repo, "writer")
    repo.grant("writer", "read")
    sync_pull(context, 1)
    with context.reading() as store:
        assert not store.inbox.waiting(1) and not store.requests.of_pull(1)
        assert store.outbox.next(1, time.time()).message.text == replies.NO_ACCESS
