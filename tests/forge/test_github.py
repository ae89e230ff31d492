"""What only GitHub has, against the fake that checks each request."""

import io
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from sgate.forge.api import open_forge
from sgate.forge.errors import MissingError, RefusedError, UnavailableError
from sgate.forge.http import server
from sgate.forge.http.rate_limits import LimitsByLogin
from sgate.model.errors import InputError
from sgate.model.forge import (
    ActionsJob,
    Annotation,
    CheckRun,
    CommitStatus,
    MergeGroup,
    MergeOutcome,
    MergeRules,
    Role,
)
from sgate.model.site import AppSettings, RepoSettings
from tests.support.forges import git
from tests.support.github_openapi import InvalidRequestError, check_request
from tests.support.github_repository import stamp
from tests.support.tools import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def repo(github):
    repo = github.repository({"ring.c": "1"}, private=True)
    repo.push("writer", "fix", {"ring.c": "2"})
    repo.open_pull("writer", "fix")
    return repo


@pytest.fixture
def forge(connect, repo):
    return connect(repo)


@pytest.mark.parametrize(
    ("method", "path", "query", "body"),
    [
        ("GET", "/repos/a/b/nothing", [], None),
        ("DELETE", "/repos/a/b/pulls", [], None),
        ("GET", "/repos/a/b/pulls/first", [], None),
        ("GET", "/repos/a/b/pulls", [("limit", "50")], None),
        ("GET", "/repos/a/b/pulls", [("state", "opened")], None),
        ("GET", "/repos/a/b/issues/comments", [("since", "1700000000")], None),
        ("POST", "/repos/a/b/statuses/abc", [], {"state": "passed"}),
        ("POST", "/repos/a/b/statuses/abc", [], {"state": "success", "url": "x"}),
        ("POST", "/repos/a/b/issues/1/comments", [], None),
        ("PATCH", "/repos/a/b/check-runs/1", [], {"output": {"summary": "", "annotations": [{"path": "a"}]}}),
    ],
)
def test_the_validator_finds_faults(method, path, query, body):
    with pytest.raises(InvalidRequestError):
        check_request(method, path, query, body)


def test_an_idle_poll_costs_nothing_and_still_reads_the_clock(forge, repo, github):
    github.page_size = 2
    for _ in range(5):
        repo.comment("writer", 1, "hello")
    [pull], comments = forge.pulls(), forge.comments_since(0)
    left, github.ahead_s = github.remaining, 100

    [again] = forge.pulls()

    assert replace(again, seen=pull.seen) == pull and again.seen >= pull.seen + 100
    assert forge.comments_since(0) == comments and len(comments) == 5
    assert github.remaining == left


def test_a_comment_after_a_full_page_is_not_hidden_by_its_etag(forge, repo):
    for _ in range(100):
        repo.comment("writer", 1, "hello")
    forge.comments(1)
    repo.comment("writer", 1, "/bot run")

    assert forge.comments(1)[-1].body == "/bot run"


def test_nothing_is_sent_while_the_primary_limit_is_spent(forge, github, connect, repo):
    github.ahead_s = 7200  # the reset is by the forge's clock
    forge.default_branch()
    assert not forge.is_short_of_requests()
    github.remaining, github.reset = 1, int(github.now()) + 900
    forge.pulls()
    sent = len(github.requests)

    for client in (forge, forge, other := connect(repo), other):
        with pytest.raises(UnavailableError) as caught:
            client.add_comment(1, "later")
        assert 800 < caught.value.retry_at - time.time() <= 901

    assert len(github.requests) == sent + 1 and forge.is_short_of_requests()


def test_repositories_with_one_login_count_their_writes_together(connect, repo, github, monkeypatch):
    monkeypatch.setattr("sgate.forge.http.rate_limits._GITHUBS_OWN", re.compile(re.escape(github.api_url)))
    limits, second = LimitsByLogin(), github.repository({})
    pair = [connect(each, limits=limits) for each in (repo, second)]
    others = [connect(second, "writer", limits=limits), connect(second, app=True, limits=limits)]

    for index in range(50):
        pair[index % 2].set_status(repo.tip(), CommitStatus("sgate/ring", "pending"))

    assert [each.spare_writes_at() > time.time() for each in (*pair, *others)] == [True, True, False, False]


def test_a_comment_stamped_a_second_late_is_not_edited(forge, repo, github):
    made = [repo.comment("writer", 1, "/bot run") for _ in range(4)]
    github.ahead_s = 1
    for late in made[1:]:
        repo.all_comments[late]["updated_at"] = stamp(github.now())
    repo.edit_comment("writer", made[2], "/bot skip")
    comments = forge.comments(1)
    repo.delete_comment(made[3])

    assert [forge.was_edited(each) for each in comments] == [False, False, True, True]
    assert sum(each.path == "/api/graphql" for each in github.requests) == 3


def test_merge_groups_are_listed_for_free_while_they_stay(forge, repo, github):
    repo.push("writer", "more", {"more.c": "1"})
    repo.open_pull("writer", "more")
    assert forge.merge_groups() == []
    base, first, second = repo.tip(), repo.enqueue(1), repo.enqueue(2)
    groups = [
        MergeGroup(first, f"gh-readonly-queue/main/pr-1-{base}", "main", 1),
        MergeGroup(second, f"gh-readonly-queue/main/pr-2-{first}", "main", 2),
    ]

    assert forge.merge_groups() == groups
    left = github.remaining
    assert forge.merge_groups() == groups and github.remaining == left
    repo.dequeue(1, merged=True)
    assert forge.merge_groups() == groups[1:]


@pytest.mark.parametrize("classic", [False, True])
def test_no_rule_is_bypassed_with_an_admins_token(connect, repo, classic):
    admin, writer = connect(repo, "maintainer"), connect(repo)
    pull, base = admin.pull(1), repo.tip()
    repo.protect(approvals=1, statuses=["sgate/ci"], classic=classic, linear=True, owner="maintainer")
    repo.review("bot", 1)
    for forge in (admin, writer):
        assert forge.merge_rules("main") == MergeRules("squash")
        [obstacle] = forge.obstacles(pull, "writer", ["sgate/ci"])
        assert "needs an approval" in obstacle.reason
    assert admin.merge(pull, base).outcome is MergeOutcome.REFUSED

    repo.review("maintainer", 1)
    assert admin.merge(pull, base).outcome is MergeOutcome.LATER  # the gate has no result
    admin.set_status(pull.head, CommitStatus("sgate/ci", "success"))
    for state in ("blocked", "unknown"):  # by a rule that sgate does not know, and while GitHub thinks
        repo.forced_state = state
        assert admin.merge(pull, base).outcome is MergeOutcome.LATER
    repo.forced_state, repo.has_queue = None, True
    assert writer.merge_rules("main").has_queue and admin.merge(pull, base).outcome is MergeOutcome.REFUSED
    assert repo.tip() == base


def test_a_list_of_mergers_is_not_passed_over_because_it_is_hidden(connect, repo):
    repo.owner_type = "Organization"
    repo.protect(mergers=["bot"])
    forge = connect(repo)

    [obstacle] = forge.obstacles(forge.pull(1), "writer", [])

    assert "let it read Administration" in obstacle.reason
    assert forge.obstacles(forge.pull(1), "maintainer", []) == []


def test_writes_whose_answers_were_lost_are_not_made_twice(forge, repo, github):
    pull, base, marker = forge.pull(1), repo.tip(), "<!-- sgate:1 -->"
    writes = [
        ("PUT", lambda: forge.merge(pull, base).commit == repo.tip() != base),
        ("POST", lambda: forge.add_issue("Broken", marker, marker)),
        ("POST", lambda: forge.comment_on_commit(base, marker, marker)),
    ]
    for method, write in writes:
        github.fail_next(502, method=method, after_effect=True)
        with pytest.raises(UnavailableError):
            write()
        assert write()

    assert len(repo.all_issues()) == len(repo.commit_comments[base]) == 1


def test_an_app_reads_another_repository_with_a_token_for_only_that(connect, repo, github, tmp_path):
    forge, part, foreign = connect(repo, app=True), github.repository({}, private=True), github.repository({})
    foreign.has_app = False
    login = "-c", f"http.extraHeader=Authorization: {forge.git_authorization(part.name)}"

    assert git(tmp_path, *login, "ls-remote", forge.git_url(part.name), "main").startswith(part.tip())
    with pytest.raises(AssertionError, match="not found"):
        git(tmp_path, *login, "ls-remote", forge.git_url())
    bought = [json.loads(each.content) for each in github.requests if each.path.endswith("/access_tokens")]
    assert bought[-1] == {"repositories": [part.name.split("/")[1]], "permissions": {"contents": "read"}}
    assert forge.git_authorization(foreign.name) == ""


def test_a_secondary_limit_is_waited_out(forge, repo, github):
    github.limit_secondarily(retry_after_s=1)
    began = time.time()
    with pytest.raises(UnavailableError) as caught:
        forge.add_comment(1, "once")
    assert began + 1 <= caught.value.retry_at <= time.time() + 1
    wait_for(lambda: time.time() > caught.value.retry_at)

    forge.add_comment(1, "once")
    github.limit_secondarily()
    began = time.time()
    with pytest.raises(UnavailableError) as caught:
        forge.pulls()

    assert repo.comments(1) == ["once"] and caught.value.retry_at >= began + 60


@pytest.mark.parametrize(
    ("status", "kind"),
    [(None, UnavailableError), (502, UnavailableError), (401, UnavailableError), (429, UnavailableError),
     (403, RefusedError), (422, RefusedError), (410, MissingError)],
)  # fmt: skip
def test_errors_say_whether_to_try_again_and_hide_the_token(forge, repo, github, status, kind):
    github.fail_next(status, f"No: {github.token('bot')}", after_effect=True)

    with pytest.raises(kind) as caught:
        forge.add_comment(1, "once")

    assert type(caught.value) is kind and github.token("bot") not in str(caught.value)
    assert repo.comments(1) == ["once"]


def test_roles_beyond_the_old_three(forge, repo):
    repo.grant("lead", "maintain")
    repo.grant("sorter", "triage")
    assert (forge.role("lead"), forge.role("sorter")) == (Role.MAINTAIN, Role.READ)


def test_optional_routes_may_be_absent(forge, repo, github):
    repo.comment("writer", 1, "/bot run")
    head = forge.pull(1).head
    repo.set_status(head, "jenkins", "pending", None)
    repo.set_status(head, "jenkins", "failure", None)
    github.absent = {
        "repos/get",
        "users/get-authenticated",
        "repos/list-activities",
        "issues/list-comments-for-repo",
        "repos/get-combined-status-for-ref",
        "actions/list-workflow-runs-for-repo",
    }

    [comment] = forge.comments_since(0)
    assert comment.body == "/bot run" and forge.head_predates(forge.pull(1), comment) is None
    assert [each.state for each in forge.statuses(head)] == ["failure"]
    assert forge.failed_jobs([head]) == [] and forge.git_url() == f"{repo.page}.git"
    assert forge.login() is None
    forge.add_comment(1, "hello")
    assert forge.login() == "bot"


def test_a_comment_on_a_pull_request_may_have_an_issues_address(forge, repo):
    made = repo.all_comments[repo.comment("writer", 1, "/bot run")]
    made["html_url"] = made["html_url"].replace("/pull/", "/issues/")
    assert [(each.number, each.on_pull) for each in forge.comments_since(0)] == [(1, True)]


def test_a_push_in_the_same_second_as_a_comment_proves_nothing(forge, repo):
    repo.comment("writer", 1, "/bot skip")
    pull, [comment] = forge.pull(1), forge.comments(1)
    pushed = forge.pushes(pull)[-1].at

    assert [forge.head_predates(pull, replace(comment, created=pushed + s)) for s in (0, 1)] == [False, True]


def test_an_app_buys_one_token_and_renews_it(connect, repo, github, tmp_path):
    def bought():
        return sum(each.path.endswith("/access_tokens") for each in github.requests)

    forge = connect(repo, app=True, token_env=None)
    with ThreadPoolExecutor(4) as threads:
        authors = {each.author for each in threads.map(lambda _: forge.add_comment(1, "hello"), range(8))}
    assert authors == {connect(repo, app=True).login()} == {"sgate[bot]"} and bought() == 1

    github.ahead_s = 3601
    assert forge.pull(1).author == "writer" and bought() == 2
    git(tmp_path, "init", "-q")
    git(tmp_path, "fetch", forge.git_url(), "refs/pull/1/head", env=forge.git_environment())


def test_an_apps_token_is_renewed_before_git_gets_an_old_one(connect, repo, monkeypatch):
    forge = connect(repo, app=True)
    first = forge.git_environment()
    assert forge.git_environment() == first
    real = time.time
    monkeypatch.setattr("sgate.protocol.steady.now", lambda: real() + 3300)

    assert forge.git_environment() != first


def test_an_app_that_is_not_installed_loses_no_report(connect, repo, github):
    github.absent = {"apps/get-repo-installation"}
    with pytest.raises(UnavailableError, match="is the App installed"):
        connect(repo, app=True).add_comment(1, "later")


def test_a_check_run_is_updated_and_no_annotation_comes_twice(connect, repo, github):
    forge = connect(repo, app=True)
    head = forge.pull(1).head
    running = CheckRun("sgate/ring", "run-1", "Running", "…", url=f"{github.url}/runs/1")
    notes = tuple(Annotation("ring.c", line, f"fault {line}", "t" * 300) for line in range(1, 121))
    failed = replace(running, conclusion="failure", summary="✗✗✗\n" * 20_000, annotations=notes)

    forge.set_check(head, running)
    github.fail_next(502, method="PATCH", after_effect=True)
    with pytest.raises(UnavailableError):
        forge.set_check(head, failed)
    forge.set_check(head, failed)
    forge.set_check(head, failed)
    forge.set_check(head, replace(failed, key="run-2", conclusion="success"))
    connect(repo).set_check(head, replace(running, key="by a token"))

    first, second = repo.checks.values()
    assert (first["status"], first["conclusion"], second["conclusion"]) == ("completed", "failure", "success")
    for check in (first, second):
        assert [each["start_line"] for each in check["annotations"]] == list(range(1, 121))


def test_an_actions_log_is_fetched_from_storage_without_the_token(forge, repo, github, monkeypatch):
    head = forge.pull(1).head
    job = repo.fail_job(head, "unit", "the log\n")
    repo.fail_job(forge.branch_head("main"), "elsewhere", "")

    [found] = forge.failed_jobs([head])
    assert replace(found, url="") == ActionsJob(job, head, "CI / unit", step="Test")
    assert forge.failed_jobs([head], next(iter(repo.runs))) == [found]
    assert forge.save_job_log(job, file := io.BytesIO()) and file.getvalue() == b"the log\n"
    [request] = github.storage.requests
    assert "authorization" not in request.headers and request.query == {"sig": "5f0c"}
    monkeypatch.setattr(server, "LOG_LIMIT_BYTES", 3)
    assert not forge.save_job_log(job, io.BytesIO())


def test_bad_credentials_are_named_at_once_and_never_shown(github, monkeypatch, tmp_path):
    settings = RepoSettings("acme/ring", api_url=github.api_url, token_env="FORGE_TOKEN")
    for value, complaint in ((" ", r"\$FORGE_TOKEN is not set"), ("s3cret\nmore", "more than a token")):
        monkeypatch.setenv("FORGE_TOKEN", value)
        with pytest.raises(InputError, match=complaint) as caught:
            open_forge(settings)
        assert "s3cret" not in str(caught.value)
    (tmp_path / "wrong.pem").write_text("no key")
    for name, complaint in (("wrong.pem", "not an App's private key"), ("absent.pem", "cannot be read")):
        with pytest.raises(InputError, match=f"{name}: .*{complaint}"):
            open_forge(replace(settings, app=AppSettings("1", str(tmp_path / name))))
    assert github.requests == []
