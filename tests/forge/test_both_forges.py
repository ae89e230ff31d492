"""One suite for a real Gitea and the fake GitHub. Tests share a repository: Gitea's pushes are slow."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from sgate.bot.followups.label import Labeller
from sgate.forge.errors import MissingError, RefusedError, UnavailableError
from sgate.forge.sizes import COMMENT_LIMIT
from sgate.forge.webhooks import is_signed, read_event, webhook_repo
from sgate.model.forge import (
    CommentEvent,
    CommitStatus,
    PullEvent,
    PushEvent,
    Review,
    ReviewEvent,
    Role,
    StatusEvent,
)
from sgate.model.site import ApprovalLabel, RepoSettings
from tests.support.forges import git
from tests.support.loopback import Loopback
from tests.support.tools import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def repo(server):
    return server.repository({"ring.c": "1"}, private=True)


@pytest.fixture(scope="module")
def number(repo):
    repo.push("writer", "topic/one", {"ring.c": "2"})
    return repo.open_pull("writer", "topic/one", "Grow the ring")


@pytest.fixture
def forge(connect, repo):
    return connect(repo)


def next_second(server):
    if server.kind == "github":
        server.ahead_s += 1
    else:
        now = int(time.time())
        wait_for(lambda: time.time() >= now + 1)


def test_who_may_do_what(forge, repo, connect):
    repo.grant("reader", "read")
    repo.forge.token("stranger")
    people = ("maintainer", "writer", "reader", "stranger", "no-such-user", "../../../../user", "..", "")

    assert forge.login() == "bot"
    assert [forge.role(each) for each in people] == [Role.MAINTAIN, Role.WRITE, Role.READ, *[Role.NONE] * 5]
    no_admin = connect(repo, "writer")
    assert (no_admin.role("maintainer"), no_admin.role("writer")) == (Role.MAINTAIN, Role.WRITE)
    assert max(no_admin.role("reader"), no_admin.role("stranger")) < Role.WRITE


def test_write_access_through_a_team(server, connect, repo):
    """GitHub counts teams in by itself, so there a team is only a grant."""
    place = repo
    if server.kind == "gitea":
        server.call("maintainer", "POST", "/orgs", username="acme")
        server.call("maintainer", "POST", "/orgs/acme/repos", name="ring")
        place = SimpleNamespace(name="acme/ring", forge=server)
        server.call("maintainer", "PUT", "/repos/acme/ring/collaborators/bot", permission="admin")
        for login, permission in (("helper", "write"), ("reader", "read")):
            server.token(login)
            server.call("maintainer", "PUT", f"/repos/acme/ring/collaborators/{login}", permission=permission)
        roles = [connect(place, "helper").role(each) for each in ("maintainer", "bot", "reader")]
        assert roles == [Role.MAINTAIN, Role.WRITE, Role.NONE]
        for code, member in (("write", "writer"), ("read", "sorter")):
            rights = {
                "units_map": {"repo.code": code, "repo.pulls": "write"},
                "includes_all_repositories": True,
            }
            team = server.call(
                "maintainer", "POST", "/orgs/acme/teams", name=code, permission="read", **rights
            )
            for login in (member, "bot"):
                server.token(login)
                server.call("maintainer", "PUT", f"/teams/{team['id']}/members/{login}")
        with pytest.raises(RefusedError, match="make the bot one"):
            connect(place, "sorter").role("writer")
    else:
        repo.grant("sorter", "triage")

    forge = connect(place)

    assert (forge.role("writer"), forge.role("sorter")) == (Role.WRITE, Role.READ)


def test_a_pull_request_of_a_branch(forge, repo, number):
    pull = forge.pull(number)

    assert (pull.author, pull.title, pull.head_repo) == ("writer", "Grow the ring", repo.name)
    assert (pull.head_branch, pull.base_branch) == ("topic/one", forge.default_branch())
    assert (pull.head, pull.base) == (forge.branch_head("topic/one"), forge.branch_head("main"))
    assert pull.open and not (pull.fork or pull.draft or pull.merged)
    assert time.time() - 600 < pull.created <= pull.seen <= forge.now() < time.time() + 600
    assert pull.head in [each.head for each in forge.pulls()]
    with pytest.raises(MissingError):
        forge.pull(repo.open_issue("writer", "Only an issue"))


def test_git_fetches_a_private_repository_and_keeps_no_token(forge, repo, number, tmp_path, monkeypatch):
    for name, value in {"COUNT": "1", "KEY_0": "site.own", "VALUE_0": "kept"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    git(tmp_path, "init", "-q")
    fetch = ("fetch", forge.git_url(), f"refs/pull/{number}/head")
    with pytest.raises(AssertionError, match="could not read Username"):
        git(tmp_path, *fetch)

    git(tmp_path, *fetch, env=forge.git_environment())

    assert git(tmp_path, "rev-parse", "FETCH_HEAD") == forge.pull(number).head
    assert git(tmp_path, "config", "site.own", env=forge.git_environment()) == "kept"
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert repo.forge.token("bot").encode() not in stored and b"Authorization" not in stored


def test_the_history_of_a_fork_in_the_api_and_in_webhooks(server, connect):
    repo = server.repository({"ring.c": "1"})
    forge = connect(repo)
    # Gitea tells of pushes in the background, so the hook may hear of the one before it.
    creation = PushEvent(repo.name, "main", forge.branch_head("main"), "maintainer", True)
    with Loopback(lambda request: (200, {}, b"")) as hook:
        repo.add_webhook(hook.url, "hook-secret")
        first = repo.push("outsider", "fix", {"ring.c": "2"})
        number = repo.open_pull("outsider", "fix")
        next_second(server)
        repo.comment("maintainer", number, "/bot skip")
        pull, [early] = forge.pull(number), forge.comments(number)
        assert pull.fork and pull.head_repo.startswith("outsider/") and pull.head == first
        assert forge.head_predates(pull, early) is True

        second = repo.push("outsider", "fix", {"ring.c": "3"}, force=True)
        next_second(server)
        repo.edit_comment("maintainer", repo.comment("maintainer", number, "again"), "edited")
        moved, late = forge.pull(number), forge.comments(number)[-1]
        last = forge.pushes(moved)[-1]
        assert (last.head, last.by, last.forced) == (second, "outsider", True)
        assert (forge.head_predates(moved, early), forge.head_predates(moved, late)) == (False, True)
        assert forge.head_predates(pull, late) is False

        repo.comment("writer", repo.open_issue("writer", "No pull request"), "/bot run")
        repo.review("writer", number)
        repo.set_status(second, "jenkins", "failure", f"{hook.url}/job/1")
        merged = repo.push("maintainer", "main", {"other": "1"})
        repo.close(number)
        assert not forge.pull(number).open and forge.pulls() == []
        expected = {
            ("opened", first, "outsider"),
            ("pushed", second, "outsider"),
            ("closed", second, "maintainer"),
            early,
            "again",
            ReviewEvent(repo.name, number),
            (second, "jenkins", "failure", f"{hook.url}/job/1"),
            PushEvent(repo.name, "main", merged, "maintainer", True),
        }
        wait_for(lambda: gist(hook.requests) >= expected)

    assert gist(hook.requests) - {creation} == expected
    for each in hook.requests:
        assert webhook_repo(each.content) == repo.name
        assert is_signed(each.headers, each.content, "hook-secret")
        assert not is_signed(each.headers, each.content, "other")


def gist(requests):
    def of(event):
        match event:
            case PullEvent(action=action, pull=pull, sender=sender):
                return action != "changed" and (action, pull.head, sender)
            case CommentEvent(comment=comment):
                return comment.body if comment.body == "again" else comment
            case StatusEvent(commit=commit, status=status):
                return commit, status.context, status.state, status.url
        return event

    return set(filter(None, (of(read_event(each.headers, each.content)) for each in list(requests))))


def test_comments_are_found_by_time_and_show_edits(forge, repo, number):
    old, edited = forge.add_comment(number, "old"), forge.add_comment(number, "before")
    next_second(repo.forge)
    new = forge.add_comment(number, "new \0 \udc80 ✓")
    forge.edit_comment(edited.id, "after")
    repo.comment("writer", repo.open_issue("writer", "Elsewhere"), "on an issue")

    found = forge.comments_since(new.created)

    assert [(each.body, each.edited) for each in found] == [("after", True), ("new \ufffd \ufffd ✓", False)]
    assert found[1] == new and (new.number, new.author) == (number, "bot")
    repo.delete_comment(old.id)
    with pytest.raises(MissingError):
        forge.edit_comment(old.id, "gone")


def test_long_lists_are_read_to_their_end(forge, repo, number):
    next_second(repo.forge)
    head = forge.pull(number).head
    count = 52 if repo.forge.kind == "gitea" else 102  # just over a page

    def write(index):
        forge.set_status(head, CommitStatus(f"job/{index}", "success"))
        return forge.add_comment(number, str(index))

    with ThreadPoolExecutor(3) as threads:
        made = sorted(threads.map(write, range(count)), key=lambda each: each.id)

    assert forge.comments_since(min(each.created for each in made)) == made
    assert forge.comments(number)[-count:] == made
    assert {each.context for each in forge.statuses(head)} >= {f"job/{index}" for index in range(count)}


def test_texts_that_are_too_long_are_cut(forge, repo, number):
    head = forge.branch_head("main")
    forge.set_status(head, CommitStatus("sgate/ring", "pending"))
    forge.set_status(
        head, CommitStatus("sgate/ring", "failure", "🔥\n" + "x" * 500, f"{repo.forge.url}/runs/1")
    )
    body = forge.add_comment(number, "```\n" + "@writer\n" * 20_000 + "```\n<!-- sgate:1 -->").body

    [status] = forge.statuses(head)
    assert replace(status, id=0) == CommitStatus(
        "sgate/ring", "failure", "\ufffd " + "x" * 137 + "…", f"{repo.forge.url}/runs/1"
    )
    assert len(body) <= COMMENT_LIMIT and "@writer\n```\n" in body and body.endswith("<!-- sgate:1 -->")


def test_reviews_and_labels(forge, repo, number):
    repo.grant("second", "write")
    head = forge.pull(number).head
    repo.dismiss(number, repo.review("maintainer", number))
    repo.review("second", number, approve=False)
    assert forge.reviews(number) == [
        Review("maintainer", "dismissed", head),
        Review("second", "changes", head),
    ]

    for _ in range(2):
        forge.add_label(number, "ready / to merge")
        assert forge.pull(number).labels == ("ready / to merge",)
    for _ in range(2):
        forge.remove_label(number, "ready / to merge")
        assert repo.labels(number) == []


def test_the_label_comes_with_approvals_and_goes_with_them(server, connect):
    repo = server.repository({"ring.c": "1"})
    repo.push("writer", "fix", {"ring.c": "2"})
    number = repo.open_pull("writer", "fix")
    forge = connect(repo)
    labeller = Labeller(
        RepoSettings(repo.name, api_url=server.api_url, label=ApprovalLabel("approved")), forge
    )

    def polled():
        labeller.poll(forge.pulls())
        return repo.labels(number)

    repo.review("outsider", number)
    assert polled() == []
    review = repo.review("maintainer", number)
    labeller.sync(number)
    assert repo.labels(number) == polled() == ["approved"]
    repo.dismiss(number, review)
    assert polled() == []
    repo.review("maintainer", number)
    before_the_push = forge.pulls()
    assert polled() == ["approved"]
    repo.push("writer", "fix", {"ring.c": "3"})
    assert polled() == []
    labeller.poll(before_the_push)
    assert repo.labels(number) == []


def test_open_issues_leave_out_closed_ones_and_pull_requests(forge, repo, number):
    known = repo.open_issue("writer", "test_ring fails", "Since Monday.")
    repo.close(closed := repo.open_issue("writer", "Mended"))

    found = {each.number: each for each in forge.open_issues()}

    assert (found[known].title, found[known].body) == ("test_ring fails", "Since Monday.")
    assert found[known].url.endswith(f"/issues/{known}")
    assert not {closed, number} & found.keys()


def test_the_address_may_be_written_loosely(connect, repo):
    address = repo.forge.url if repo.forge.kind == "gitea" else repo.forge.api_url
    assert connect(repo, api_url=f"{address}/").default_branch() == "main"


def test_an_outage_is_told_from_a_refusal_and_ends(forge, repo, number):
    forge.pull(number)
    repo.forge.stop()
    try:
        with pytest.raises(UnavailableError):
            forge.add_comment(number, "later")
    finally:
        repo.forge.start()

    forge.add_comment(number, "later")
    assert repo.comments(number).count("later") == 1


def test_an_issue_is_opened_once_and_edited_closed_and_reopened(forge, repo):
    marker = "<!-- sgate:failure-1 -->"
    copied = repo.open_issue("writer", "Mine", marker)

    issue = forge.add_issue("test_ring fails " + "x" * 300, f"Since Monday.\n{marker}", marker)

    assert issue.number != copied and len(issue.title) <= 255 and (issue.author, issue.open) == ("bot", True)
    assert forge.add_issue("Again", marker, marker) == issue
    forge.add_comment(issue.number, "It passes again.")
    for _ in range(2):
        forge.edit_issue(issue.number, title="Mended", is_open=False)
    assert forge.issue(issue.number) == replace(issue, title="Mended", open=False)
    forge.edit_issue(issue.number, body="Back.", is_open=True)
    assert forge.issue(issue.number) == replace(issue, title="Mended", body="Back.")
    assert [each.body for each in forge.comments(issue.number)] == ["It passes again."]
    with pytest.raises(MissingError):
        forge.edit_issue(9999, is_open=False)


def test_another_repository_without_issues(server, forge, repo, connect, tmp_path):
    other = server.repository({"part.c": "1"}, private=True)
    url = forge.git_url(other.name)

    header = f"http.extraHeader=Authorization: {forge.git_authorization(other.name)}"
    assert git(tmp_path, "-c", header, "ls-remote", url, "main").startswith(other.tip())
    assert forge.repo_at(url) == other.name and forge.repo_at(f"https://example.org/{other.name}") is None
    assert forge.commit_url("ab12") == f"{server.url}/{repo.name}/commit/ab12"

    other.turn_issues_off()
    assert connect(other).add_issue("Broken", "<!-- 1 -->", "<!-- 1 -->") is None
