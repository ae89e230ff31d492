import io
import json
import logging
import re
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import requests

from sgate.bot.context import BotResources, RepoContext
from sgate.bot.notices import send
from sgate.bot.notices.recipients import open_recipients
from sgate.model.errors import InputError
from sgate.model.notice import Notice, NoticeAddress
from sgate.model.site import RepoSettings, Site
from sgate.protocol import steady
from sgate.store.home import Home
from tests.support.inboxes import Chat, MailServer

TOKEN = "s3cr3tT0ken"
HOSTILE = (
    "@channel @everyone <!here> <@U1> <at>all</at> <b>bold</b> [click](https://evil.example/x) "
    "www.evil.example &lt;!here&gt; ```\n*loud* __init__ ||hidden||\r\nBcc: thief@example.org\x1b[31m"
)
LINK = "https://ci.example.org/runs/7"
NOTICE = Notice(f"main fails: test_a_b {HOSTILE}", f"test_a_b {HOSTILE}\n" * 5000, {"Run 7": LINK})
ACTIVE = re.compile(r"@[a-z]|<[!@/a-z]|\]\(|://evil|www\.evil|&lt;!here&gt;|\x1b")


@pytest.fixture(autouse=True)
def chat(monkeypatch):
    """It gets every HTTP request, for whichever host."""
    real_send = requests.adapters.HTTPAdapter.send

    def to_loopback(adapter, request, **options):
        parts = urlsplit(request.url)
        request.url = f"{server.url}{parts.path}?{parts.query}"
        return real_send(adapter, request, **{**options, "proxies": {}})

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", to_loopback)
    with Chat() as server:
        yield server


@pytest.fixture
def log():
    """What reaches the server's log. `caplog` also has what libraries keep to themselves."""
    logging.root.addHandler(handler := logging.StreamHandler(io.StringIO()))
    yield handler.stream
    logging.root.removeHandler(handler)


def repo_with(*addresses):
    return RepoSettings("acme/demo", notify=addresses)


@pytest.fixture
def recipient(monkeypatch):
    def of(url):
        monkeypatch.setenv("HOOK", url)
        return open_recipients(repo_with(NoticeAddress(env="HOOK")))["$HOOK"]

    return of


def texts_in(value):
    if isinstance(value, dict | list):
        return [
            text for each in (value.values() if isinstance(value, dict) else value) for text in texts_in(each)
        ]
    return [value] if isinstance(value, str) else []


@pytest.mark.parametrize(
    ("url", "path", "limit"),
    [
        (f"https://hooks.slack.com/services/T1/B2/{TOKEN}", f"/services/T1/B2/{TOKEN}", 4000),
        (f"https://discord.com/api/webhooks/123/{TOKEN}", f"/api/webhooks/123/{TOKEN}", 2000),
        (f"mmost://chat.invalid/{TOKEN}", f"/hooks/{TOKEN}", 4000),
        (f"https://chat.invalid/hooks/{TOKEN}", f"/hooks/{TOKEN}", 4000),
        ("json://relay.invalid/ci", "/ci", 4000),
        (f"workflows://teams.invalid/flow/{TOKEN}", "/workflows/flow/triggers/manual/paths/invoke", 4000),
    ],
    ids=["slack", "discord", "mattermost", "unknown-webhook", "json", "teams"],
)
def test_a_logs_text_stays_text_in_chats(chat, recipient, url, path, limit):
    assert recipient(url).send(NOTICE) is None
    [request], [post] = chat.requests, chat.posts
    said = "\n".join(text for text in texts_in(post) if "test" in text)
    assert request.path == path and len(said) <= limit and not ACTIVE.search(said)
    if url.startswith("workflows"):  # Teams has no code blocks, so Apprise escapes
        assert r"\*loud\* \_\_init\_\_" in said and "entities" not in json.dumps(post)
        said = said.replace("\\", "")
    else:
        before, _, after = said.split("```")
        assert not re.search(r"[*`|]|__", before + after)
    assert "acme/demo: main fails: test_a_b" in said and f"Run 7: {LINK}" in said


def test_an_unknown_webhook_gets_only_text_at_its_exact_address(chat, recipient):
    assert (
        recipient("http://me:pw@chat.invalid/a%20b/c:d/?key=A%2Bb&to=x").send(Notice("main passes")) is None
    )
    [request], [post] = chat.requests, chat.posts
    assert (request.path, request.query) == ("/a%20b/c:d/", {"key": "A+b", "to": "x"})
    assert list(post) == ["text"] and request.headers["authorization"] == "Basic bWU6cHc="


def test_mail_is_plain_and_each_mailbox_is_tried_by_itself():
    with MailServer(unknown=["gone@example.org"]) as server:
        addresses = (
            NoticeAddress("a+ci@example.org", smtp=server.address, sender="bot@example.org"),
            NoticeAddress(f"mailto://{server.address}?to=gone@example.org&cc=b@example.org"),
        )
        errors = [each.send(NOTICE) for each in open_recipients(repo_with(*addresses)).values()]
    assert sorted(errors, key=bool) == [None, None, "it answered 550"]
    assert server.envelopes == [["a+ci@example.org"], ["b@example.org"]]
    assert [mail["From"].addresses[0].addr_spec for mail in server.mails] == [
        "bot@example.org",
        "sgate@example.org",
    ]
    mail = server.mails[0]
    assert mail.get_content_type() == "text/plain" and "Bcc" not in mail
    assert mail["Subject"].startswith("acme/demo: main fails: test_a_b") and len(mail["Subject"]) <= 150
    body = mail.get_content()
    assert len(body) < 3100 and "*loud* __init__" in body and LINK in body and not ACTIVE.search(body)


@pytest.mark.parametrize(
    ("value", "error"),
    [
        ("", "is not set"),
        (TOKEN, "is no address"),
        (f"slak://{TOKEN}/b/c", "is no address"),
        (f"slack://{TOKEN}", "is no address"),
        (f"http://[{TOKEN}", "is no address"),
        (f"https:///{TOKEN}", "is no address"),
        (f"http://chat.invalid:port/{TOKEN}", "is no address"),
        (f"mailtos://me:{TOKEN}@mail.invalid?to=nobody", "lacks a valid server or recipient"),
        (f"json://a.invalid/{TOKEN},json://b.invalid", "several addresses"),
        (f"mmost://chat.invalid/{TOKEN}?channels=a,b", "several targets"),
    ],
)
def test_a_bad_address_is_refused_without_being_shown(recipient, log, value, error):
    with pytest.raises(
        InputError, match=f"The variable HOOK, which acme/demo's `notify` names, .*{error}"
    ) as raised:
        recipient(value)
    assert TOKEN not in str(raised.value) + log.getvalue()


def test_a_redirect_is_no_delivery(chat, recipient):
    chat.status = 302
    assert recipient("http://chat.invalid/ci").send(NOTICE) == "it answered 302"


class Sender:
    """The bot of one process, whose tasks the test does."""

    def __init__(self, *addresses):
        self.pauses = {}
        shared, forge = BotResources(Site(), Home.find(), None), SimpleNamespace()
        self.context = RepoContext(shared, repo_with(*addresses), forge, "key", self._submit)
        with self.context.reading() as store:
            self.pauses = {task.recipient: 0 for task in send.left_undone(store)}

    def _submit(self, task, delay_s, urgent):
        self.pauses[task.recipient] = delay_s

    def work(self, waited_s=0):
        self.pauses = {name: max(0, pause - waited_s) for name, pause in self.pauses.items()}
        while name := next((name for name, pause in self.pauses.items() if not pause), None):
            del self.pauses[name]
            send.send_notice(self.context, name)


def test_a_dead_address_backs_off_alone_and_catches_up_in_order_after_a_restart(chat, monkeypatch, log):
    monkeypatch.setenv("HOOK", f"http://chat.invalid/hooks/{TOKEN}")
    chat.status = 503
    with MailServer() as server:
        addresses = NoticeAddress(env="HOOK"), NoticeAddress("ci@example.org", smtp=server.address)
        bot = Sender(*addresses)
        with pytest.raises(ZeroDivisionError), bot.context.writing():
            send.notify(bot.context, "undone", Notice("undone"))
            raise ZeroDivisionError
        for key in ("red", "red", "green"):
            send.notify(bot.context, key, Notice(key))
        for waited_s in (0, 2, 4):
            bot.work(waited_s)
        assert bot.pauses == {"$HOOK": 8} and len(server.mails) == 2
        chat.status, bot = 200, Sender(*addresses)
        send.notify(bot.context, "red", Notice("red"))
        bot.work()
    in_order = ["acme/demo: red", "acme/demo: green"]
    assert [post["text"].partition("\n")[0] for post in chat.posts] == in_order
    assert [mail["Subject"] for mail in server.mails] == in_order
    assert "did not reach $HOOK: it answered 503" in log.getvalue() and TOKEN not in log.getvalue()


def test_a_notice_is_given_up_after_a_day_or_with_its_address(chat, monkeypatch, log):
    chat.status = 500
    kept, removed = NoticeAddress("http://chat.invalid/kept"), NoticeAddress("http://chat.invalid/removed")
    send.notify(Sender(kept, removed).context, "red", Notice("red"))
    tomorrow = steady.now() + 90_000
    monkeypatch.setattr(steady, "now", lambda: tomorrow)
    bot = Sender(kept)
    for _ in range(9):
        bot.work(900)
    assert [request.path for request in chat.requests] == ["/kept"] * 5
    assert log.getvalue().count("given up") == 2 and not Sender(kept, removed).pauses
