"""GitHub's own sample payloads, from `@octokit/webhooks-examples`."""

import copy
import hmac
import json
from collections import Counter
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgate.forge.payloads import stamp
from sgate.forge.webhooks import is_signed, read_event, webhook_repo
from sgate.model.forge import ActionsEvent, MergeGroupEvent, PushEvent, ReviewEvent
from tests.support.forges import installed


@pytest.fixture(scope="module")
def examples():
    return {each["name"]: each["examples"] for each in json.loads(installed("webhooks.json").read_bytes())}


def read(name, payload):
    return read_event({"x-github-event": name}, json.dumps(payload).encode())


def test_every_example_is_read(examples):
    events = Counter()
    for name, payloads in examples.items():
        for payload in payloads:
            body = json.dumps(payload).encode()
            assert webhook_repo(body) == (payload.get("repository") or {}).get("full_name")
            events[name] += read(name, payload) is not None

    assert sum(map(len, examples.values())) > 300
    assert {"pull_request", "pull_request_review", "push", "status", "workflow_job"} <= set(+events)
    assert set(+events) <= {
        *("pull_request", "pull_request_review", "push", "status", "issue_comment"),
        *("workflow_job", "workflow_run", "check_run", "merge_group"),
    }


def test_pull_requests_and_reviews(examples):
    actions = set()
    for payload in examples["pull_request"]:
        event, given = read("pull_request", payload), payload["pull_request"]
        pull = event.pull
        actions.add((payload["action"], event.action))
        assert (pull.number, pull.head, pull.author) == (
            given["number"],
            given["head"]["sha"],
            given["user"]["login"],
        )
        assert (pull.base, pull.base_branch) == (given["base"]["sha"], given["base"]["ref"])
        assert (pull.open, stamp(pull.created)) == (given["state"] == "open", given["created_at"])
        assert pull.fork == (given["head"]["repo"]["id"] != given["base"]["repo"]["id"])
        assert event.sender == payload["sender"]["login"]
    assert {
        ("synchronize", "pushed"),
        ("opened", "opened"),
        ("closed", "closed"),
        ("labeled", "changed"),
    } <= actions
    for payload in examples["pull_request_review"]:
        expected = ReviewEvent(payload["repository"]["full_name"], payload["pull_request"]["number"])
        assert read("pull_request_review", payload) == expected


def test_a_merge_group_is_announced(examples):
    payload = examples["merge_group"][0]
    assert read("merge_group", payload) == MergeGroupEvent(payload["repository"]["full_name"])


def test_only_new_comments_on_pull_requests_are_events(examples):
    assert {each["action"] for each in examples["issue_comment"]} == {"created", "edited", "deleted"}
    for payload in copy.deepcopy(examples["issue_comment"]):
        payload["issue"].pop("pull_request", None)
        assert read("issue_comment", payload) is None
        payload["issue"]["pull_request"] = {}
        event, given = read("issue_comment", payload), payload["comment"]
        assert (event is not None) == (payload["action"] == "created")
        if event:
            comment = event.comment
            assert (comment.id, comment.body, comment.author) == (
                given["id"],
                given["body"],
                given["user"]["login"],
            )
            assert (comment.number, comment.on_pull) == (payload["issue"]["number"], True)


def test_pushes_statuses_and_actions(examples):
    for payload in examples["push"]:
        branch, repo = payload["ref"].removeprefix("refs/heads/"), payload["repository"]
        moved = PushEvent(
            repo["full_name"],
            branch,
            payload["after"],
            payload["sender"]["login"],
            branch == repo["default_branch"],
        )
        assert read("push", payload) == (None if payload["deleted"] or "/tags/" in branch else moved)
    for payload in examples["status"]:
        event = read("status", payload)
        assert (event.commit, event.status.state) == (payload["sha"], payload["state"])
        assert (event.status.context, event.status.url) == (payload["context"], payload["target_url"])
    for payload in examples["workflow_job"]:
        event, job = read("workflow_job", payload), payload["workflow_job"]
        assert (event is not None) == (job["conclusion"] == "failure")
        assert not event or (event.job.id, event.commit) == (job["id"], job["head_sha"])
    for payload in copy.deepcopy(examples["workflow_run"]):
        run = payload["workflow_run"]
        run["conclusion"] = "failure"
        expected = ActionsEvent(payload["repository"]["full_name"], run["head_sha"], run=run["id"])
        assert read("workflow_run", payload) == expected
    for payload in copy.deepcopy(examples["check_run"]):
        payload["check_run"]["conclusion"] = "failure"
        for slug in ("github-actions", "another-app"):
            payload["check_run"]["app"]["slug"] = slug
            assert (read("check_run", payload) is not None) == (slug == "github-actions")


def test_a_form_is_read_like_json(examples):
    payload = examples["pull_request"][0]
    form = urlencode({"payload": json.dumps(payload)}).encode()
    assert read_event({"x-github-event": "pull_request"}, form) == read("pull_request", payload)


def test_signatures():
    def signature(secret, digest="sha256"):
        return hmac.new(secret.encode(), b"{}", digest).hexdigest()

    assert is_signed({"x-hub-signature-256": f"sha256={signature('sécret')}"}, b"{}", "sécret")
    assert is_signed({"x-gitea-signature": signature("right")}, b"{}", "right")
    assert not is_signed({"x-gitea-signature": signature("right")}, b"{} ", "right")
    assert not is_signed({"x-gitea-signature": signature("")}, b"{}", "")
    assert not is_signed({"x-hub-signature": f"sha1={signature('right', 'sha1')}"}, b"{}", "right")
    for wrong in ("", "sha256=", "sha256=é", f"sha256={signature('wrong')}"):
        assert not is_signed({"x-hub-signature-256": wrong}, b"{}", "right")


@pytest.mark.parametrize("body", [b"", b"\xff", b"[]", b"null", b"payload=", b"payload=\xff", b"[" * 100_000])
def test_what_is_no_payload_is_no_event(body):
    assert webhook_repo(body) is None and read_event({"x-github-event": "push"}, body) is None


@given(st.data(), st.sampled_from([None, [], {}, "", "0001-01-01T00:00:00Z", -1, 1.5, True, [None]]))
def test_a_field_of_another_type_raises_nothing(examples, data, junk):
    name = data.draw(st.sampled_from(["pull_request", "issue_comment", "push", "status", "workflow_job"]))
    payload = place = copy.deepcopy(examples[name][0])
    key = data.draw(st.sampled_from(sorted(place)))
    while isinstance(place[key], dict) and place[key] and data.draw(st.booleans()):
        place = place[key]
        key = data.draw(st.sampled_from(sorted(place)))
    place[key] = junk

    event = read(name, payload)

    assert event is None or event.repo == examples[name][0]["repository"]["full_name"]
