"""Triage of other CI. Jenkins and Azure Pipelines are stand-ins, built from their docs."""

import base64
import contextlib
import json
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from sgate.bot.external_ci.monitor import ExternalCiMonitor
from sgate.forge.http import server
from sgate.forge.webhooks import read_event
from sgate.model.site import CiServer, RepoSettings, Site
from sgate.store.home import Home
from tests.support.loopback import Loopback
from tests.support.tools import wait_for

pytestmark = pytest.mark.slow

TOKEN = "11d0c6b3e2a94f57"
FAILED_TEST = f"""\
=================================== FAILURES ===================================
___________________________________ test_sum ___________________________________
E       RuntimeError: ring overran for @maintainer </details> with {TOKEN}
tests/test_ring.py:12: RuntimeError
=========================== short test summary info ============================
FAILED tests/test_ring.py::test_sum - RuntimeError: ring overran
========================= 1 failed, 3 passed in 0.12s ==========================
"""
BAD_GPU = "RuntimeError: CUDA error: uncorrectable ECC error encountered\n"


class Scene:
    def __init__(self, github, connect, stack):
        self.repo = github.repository({"ring.c": "1"})
        self.head = self.repo.push("outsider", "fix", {"ring.c": "2"})
        self.number = self.repo.open_pull("outsider", "fix")
        self.forge = connect(self.repo)
        self.pages, self.posts, self._stack = {}, [], stack
        self.ci = stack.enter_context(Loopback(lambda request: self.pages.get(request.path, (404, {}, b""))))
        self.elsewhere = stack.enter_context(Loopback(lambda request: (200, {}, BAD_GPU.encode())))
        servers = (
            CiServer("jenkins", f"{self.ci.url}/jenkins", "reader", "CI_TOKEN"),
            CiServer("azure", f"{self.ci.url}/acme", token_env="CI_TOKEN"),
        )
        self.settings = RepoSettings(self.repo.name, api_url=github.api_url, ci_servers=servers)
        self.restart()

    def restart(self, **changes):
        settings = replace(self.settings, **changes)
        self.triage = ExternalCiMonitor(Site(repos=(settings,)), settings, self.forge, Home.find(), self.post)
        self._stack.callback(self.triage.close)

    def post(self, key, number, body):
        self.posts.append((key, number, body))

    def poll(self):
        """The latest text of the comment."""
        self.triage.poll(self.forge.pulls())
        return self.posts[-1][2] if self.posts else None

    def fail_jenkins(self, number, reply):
        self.pages[f"/jenkins/job/ring/{number}/consoleText"] = reply
        self.repo.set_status(
            self.head, f"jenkins/{number}", "failure", f"{self.ci.url}/jenkins/job/ring/{number}/"
        )


@pytest.fixture
def scene(github, connect, monkeypatch):
    monkeypatch.setenv("CI_TOKEN", TOKEN)
    with contextlib.ExitStack() as stack:
        yield Scene(github, connect, stack)


def login_of(request):
    return base64.b64decode(request.headers["authorization"].removeprefix("Basic ")).decode()


def test_failed_actions_jobs_share_one_comment_and_are_read_once(scene, github):
    issue = scene.repo.open_issue("writer", "test_sum fails, @writer")
    with Loopback(lambda request: (200, {}, b"")) as hook:
        scene.repo.add_webhook(hook.url, "secret")
        scene.repo.fail_job(scene.head, "unit (@writer)", FAILED_TEST)
        [delivery] = wait_for(lambda: hook.requests)
    for _ in range(2):
        scene.triage.on_event(read_event(delivery.headers, delivery.content))
    assert len(scene.posts) == 1
    scene.repo.fail_job(scene.head, "unit (arm)", FAILED_TEST)
    scene.repo.fail_job(scene.head, "gpu", BAD_GPU)
    scene.repo.fail_job(scene.forge.branch_head("main"), "of no pull request", BAD_GPU)

    scene.restart()
    scene.poll()
    scene.restart()
    text = scene.poll()

    assert (
        len({post[:2] for post in scene.posts}) == 1 and len(scene.posts) == len(github.storage.requests) == 3
    )
    assert text.count("**TL;DR** (code)") == text.count("**TL;DR** (node)") == 1
    assert all(
        each in text for each in (scene.head[:10], "unit (arm)", "tests/test_ring.py:12", f"- #{issue} ")
    )
    live = [
        each
        for token in MarkdownIt().parse(text)
        for each in token.children or []
        if each.type != "code_inline"
    ]
    assert not any("@" in each.content or each.type == "html_inline" for each in live) and TOKEN not in text


def test_a_job_that_github_cancels_at_its_time_limit_is_triaged_and_no_other(scene, github):
    log = "2026-03-02T10:00:00.0000000Z test_ring.py::test_sum \n"
    log += "2026-03-02T10:59:58.0000000Z ##[error]The operation was canceled.\n"
    log += "2026-03-02T10:59:59.0000000Z Post job cleanup.\n"
    timeout = "The job has exceeded the maximum execution time of 1h0m0s"
    with Loopback(lambda request: (200, {}, b"")) as hook:
        scene.repo.add_webhook(hook.url, "secret")
        scene.repo.fail_job(scene.head, "hooked", log, cancelled=timeout)
        scene.repo.fail_job(scene.head, "stopped", log, cancelled="The run was canceled by @writer.")
        scene.repo.fail_job(scene.repo.tip(), "of no pull request", log, cancelled=timeout)
        wait_for(lambda: len(hook.requests) == 3)
    for delivery in hook.requests:
        scene.triage.on_event(read_event(delivery.headers, delivery.content))
    assert "hooked" in scene.posts[-1][2]
    scene.repo.fail_job(scene.head, "polled", log, cancelled=timeout)

    text, left = scene.poll(), github.remaining

    assert "polled" in text and "stopped`" not in text and text.count("**TL;DR** (timeout)") == 1
    assert "timeout/hang" in text and "test_ring.py::test_sum" in text
    assert sum(each.path.endswith("/annotations") for each in github.requests) == 3
    assert scene.poll() == text and github.remaining == left


def test_actions_can_be_left_alone(scene):
    scene.restart(triage_actions=False)
    scene.repo.fail_job(scene.head, "unit", FAILED_TEST)
    assert scene.poll() is None


def test_a_jenkins_log_is_fetched_when_the_server_is_back_and_never_from_elsewhere(scene):
    scene.fail_jenkins(1, (302, {"Location": f"{scene.elsewhere.url}/log"}, b""))
    scene.fail_jenkins(2, (302, {"Location": "/jenkins/login"}, b""))
    scene.pages["/jenkins/login"] = 200, {"Content-Type": "text/html"}, b"<h1>Error: log in</h1>"
    scene.fail_jenkins(3, (503, {}, b""))
    scene.repo.set_status(scene.head, "stranger", "failure", f"{scene.elsewhere.url}/jenkins/job/ring/3/")
    scene.repo.set_status(scene.head, "green", "success", f"{scene.ci.url}/jenkins/job/green/3/")
    assert scene.poll() is None

    scene.pages["/jenkins/job/ring/3/consoleText"] = 200, {}, FAILED_TEST.encode()

    assert "Failed: `jenkins/3` ([log](http" in wait_for(scene.poll) and len(scene.posts) == 1
    assert {login_of(each) for each in scene.ci.requests} == {f"reader:{TOKEN}"}
    assert scene.elsewhere.requests == [] and not any("green" in each.path for each in scene.ci.requests)


def test_azures_first_failed_step_of_each_job_is_read(scene):
    def record(kind, name, result, log, parent=None):
        place = {"id": log, "url": f"{scene.elsewhere.url}/{log}"}
        return {
            "id": name,
            "type": kind,
            "name": name,
            "result": result,
            "parentId": parent,
            "order": log,
            "log": place,
        }

    records = [
        record("Task", "Publish", "failed", 6, "Unit"),
        record("Task", "Build", "succeeded", 4, "Unit"),
        record("Task", "Pytest", "failed", 5, "Unit"),
        record("Job", "Unit", "failed", 7),
        record("Job", "Gpu", "failed", 8),
        record("Job", "Aborted", "canceled", 9),
        {"type": "Stage", "result": "failed", "log": None},
    ]
    build = "/acme/ring/_apis/build/builds/42"
    scene.pages[f"{build}/timeline"] = 200, {}, json.dumps({"records": records}).encode()
    scene.pages[f"{build}/logs/5"] = 200, {}, FAILED_TEST.encode()
    scene.pages[f"{build}/logs/8"] = 200, {}, BAD_GPU.encode()
    link = f"{scene.ci.url}/acme/ring/_build/results?buildId=42"

    scene.repo.set_status(scene.head, "azure (Gpu)", "error", f"{link}&jobId=Gpu")
    assert "(node)" in scene.poll() and "(code)" not in scene.poll()
    scene.repo.set_status(scene.head, "azure", "failure", link)
    text = scene.poll()

    assert "`azure / Unit`" in text and text.count("TL;DR") == 2
    assert [each.path.rpartition("/")[2] for each in scene.ci.requests] == ["timeline", "8", "timeline", "5"]
    assert {login_of(each) for each in scene.ci.requests} == {f":{TOKEN}"} and scene.elsewhere.requests == []


def test_the_start_of_a_log_that_is_too_long_excuses_nothing(scene, monkeypatch):
    monkeypatch.setattr(server, "LOG_LIMIT_BYTES", 10)
    scene.fail_jenkins(1, (200, {}, BAD_GPU.encode()))
    assert "(unknown): The log is too long" in scene.poll()


def test_an_old_commits_verdict_is_not_posted_after_a_push(scene):
    scene.repo.fail_job(scene.head, "unit", FAILED_TEST)
    before = scene.forge.pulls()
    scene.repo.push("outsider", "fix", {"ring.c": "3"})

    scene.triage.poll(before)

    assert scene.poll() is None


def test_a_first_start_leaves_dormant_pull_requests_alone(scene, github):
    scene.repo.fail_job(scene.head, "unit", FAILED_TEST)
    [pull] = scene.forge.pulls()
    newer = [replace(pull, number=number, head="b" * 40) for number in range(2, 12)]

    scene.triage.poll([replace(pull, updated=pull.updated - 30 * 86400), *newer])

    assert scene.posts == [] and scene.poll()
