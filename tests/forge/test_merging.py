"""Merging, its rules and its traces, on a real Gitea and the fake GitHub. The owner's token merges."""

from dataclasses import replace

import pytest

from sgate.forge.gitea.merging import matches
from sgate.forge.webhooks import read_event
from sgate.model.forge import CommitStatus, MergeOutcome, MergeResult, MergeRules, PullEvent
from tests.support.forges import git
from tests.support.loopback import Loopback
from tests.support.tools import wait_for

pytestmark = pytest.mark.slow
GATE = "sgate/ci"


@pytest.fixture(scope="module")
def repo(server):
    return server.repository({"ring.c": "1"})


@pytest.fixture
def forge(connect, repo):
    return connect(repo, "maintainer")


def opened(forge, repo, branch, files=None, **more):
    repo.push("writer", branch, files or {branch: "1"})
    return forge.pull(repo.open_pull("writer", branch, **more))


def merged(forge, pull, base):
    """The first answer that is final."""
    return wait_for(
        lambda: (result := forge.merge(pull, base)).outcome is not MergeOutcome.LATER and result, 120
    )


def reasons(forge, pull, user="writer"):
    return [each.reason for each in forge.obstacles(pull, user, [GATE])]


def is_ready(event):
    return isinstance(event, PullEvent) and event.pull.head_branch == "guarded" and not event.pull.draft


def test_only_the_tested_head_is_merged_onto_the_tested_base(forge, repo):
    repo.allow_styles("rebase", "squash")
    base = repo.tip()
    stale, other = opened(forge, repo, "one"), opened(forge, repo, "two")
    pull = replace(stale, head=repo.push("writer", "one", {"one": "2"}))
    assert forge.merge_rules("main") == MergeRules("squash") and wait_for(lambda: not reasons(forge, pull))

    assert merged(forge, stale, base).outcome is MergeOutcome.HEAD_MOVED
    first = merged(forge, pull, base)

    assert first == MergeResult(MergeOutcome.MERGED, commit=repo.tip()) == forge.merge(pull, base)
    assert reasons(forge, forge.pull(pull.number)) == ["it is merged already"]
    assert merged(forge, other, base).outcome is MergeOutcome.BASE_MOVED
    repo.allow_styles("merge", "squash", "rebase")
    assert merged(forge, other, first.commit) == MergeResult(MergeOutcome.MERGED, commit=repo.tip())


def test_a_conflict_that_only_gitea_finds_is_told_beforehand(connect, server, monkeypatch):
    repo = server.repository({"old": "text\n" * 9})
    repo.push("writer", "edit", {"old": "text\n" * 9 + "more\n"})
    repo.push("maintainer", "main", {"old": None, "new": "text\n" * 9})
    forge = connect(repo, "maintainer")
    monkeypatch.setattr("sgate.forge.gitea.merging._CHECK_S", 1)

    found = forge.obstacles(forge.pull(repo.open_pull("writer", "edit")), "writer", [GATE])

    told = [each.waits and "merge main into it" in each.reason for each in found]
    assert told == ([True] if server.kind == "gitea" else [])


def test_a_push_at_the_last_moment_is_not_merged(forge, repo, monkeypatch):
    pull, base = opened(forge, repo, "late"), repo.tip()
    wait_for(lambda: repo.pull(pull.number).get("mergeable", True))

    def push_and_answer(branch):
        repo.push("writer", "late", {"late": "untested"})
        wait_for(lambda: repo.pull(pull.number).get("mergeable", True))
        return base

    monkeypatch.setattr(forge, "branch_head", push_and_answer)

    assert forge.merge(pull, base).outcome is MergeOutcome.HEAD_MOVED and repo.tip() == base


def test_each_rule_is_told_beforehand_and_binds_even_the_owner(forge, repo):
    repo.grant("second", "write")
    repo.grant("reader", "read")
    pull = opened(forge, repo, "guarded", draft=True)
    base = repo.push("maintainer", "main", {"ahead": "1"})
    repo.protect(approvals=1, statuses=[GATE, "lint"], up_to_date=True, mergers=["maintainer", "writer"])
    repo.review("reader", pull.number)
    repo.review("second", pull.number, approve=False)

    assert [each.number for each in forge.pulls() if each.draft] == [pull.number]
    assert pull.draft and forge.merge_rules("main").up_to_date
    assert {each.reason: each.waits for each in forge.obstacles(pull, "second", [GATE])} == {
        "it is a draft": False,
        "it must be up to date with main": False,
        "second is not among those who may merge into main": False,
        "it needs 1 approval, and has 0": False,
        "second has requested changes": False,
        "the required status lint has no result yet": True,
    }
    assert "reader may not write to the repository" in reasons(forge, pull, "reader")
    assert merged(forge, pull, base) == MergeResult(MergeOutcome.REFUSED, "it is a draft")

    with Loopback(lambda request: (200, {}, b"")) as hook:
        repo.add_webhook(hook.url, "secret")
        repo.make_ready(pull.number)
        wait_for(
            lambda: any(is_ready(read_event(each.headers, each.content)) for each in list(hook.requests))
        )
    repo.protect(approvals=1, statuses=[GATE, "lint"])
    pull = forge.pull(pull.number)
    forge.set_status(pull.head, CommitStatus(GATE, "success"))
    forge.set_status(pull.head, CommitStatus("lint", "success"))
    refusal = merged(forge, pull, base)
    assert refusal.outcome is MergeOutcome.REFUSED and "approval" in refusal.reason

    repo.review("second", pull.number)
    forge.set_status(pull.head, CommitStatus("lint", "failure"))
    assert reasons(forge, pull) == ["the required status lint did not pass"]
    refusal = merged(forge, pull, base)
    assert refusal.outcome is MergeOutcome.REFUSED and "required status" in refusal.reason
    assert repo.tip() == base

    forge.set_status(pull.head, CommitStatus("lint", "success"))
    assert reasons(forge, pull) == [] and merged(forge, pull, base).outcome is MergeOutcome.MERGED
    repo.protect(up_to_date=True)
    assert reasons(forge, opened(forge, repo, "fresh")) == []


@pytest.mark.parametrize("server", ["gitea"], indirect=True)
def test_the_rules_that_only_gitea_has(forge, repo, connect):
    pull, base = opened(forge, repo, "rules", {"CI/deep/Run.sh": "1", "a.b.yml": "1"}), repo.tip()
    blocker = repo.open_issue("writer", "First this")
    owner, name = repo.name.split("/")
    repo.call(
        "maintainer", "POST", f"/issues/{pull.number}/dependencies", index=blocker, owner=owner, repo=name
    )
    repo.protect(
        statuses=["sgate/*"], protected_file_patterns="*.yml; ci/**", block_on_official_review_requests=True
    )
    repo.call("writer", "POST", f"/pulls/{pull.number}/requested_reviewers", reviewers=["bot"])

    waits = f"it depends on #{blocker}, which is open"
    protected = "it changes the protected file CI/deep/Run.sh"
    wait_for(lambda: not any("still looking" in reason for reason in reasons(forge, pull)), 120)
    assert reasons(forge, pull) == [waits, "it waits for a review by bot", protected]
    assert merged(forge, pull, base) == MergeResult(MergeOutcome.REFUSED, waits)
    assert "make the bot one" in reasons(connect(repo, "writer"), pull)[1]
    repo.allow_styles("fast-forward-only")
    assert forge.merge_rules("main") == MergeRules("fast-forward-only", up_to_date=True)


@pytest.mark.parametrize(
    ("glob", "matched", "others"),
    [
        ("*.yml", "a.yml", ["a.b.yml", "ci/a.yml"]),
        ("**.{c,h}", "src/a.b.h", ["a.cc"]),
        ("v[!0-4]?", "v5a", ["v3a", "v5."]),
        (r"a\*(b)", "a*(b)", ["ax(b)"]),
    ],
)
def test_giteas_globs_for_files(glob, matched, others):
    assert [name for name in (matched, *others) if matches(glob, name, "./")] == [matched]


def test_a_commit_is_traced_to_its_pull_request_however_that_was_merged(server, connect):
    repo = server.repository({"ring.c": "1"})
    forge = connect(repo)
    repo.commit("picked", {"picked-1": "1"})  # early, so that its commits will be copied

    def of_two(branch):
        first = repo.commit(branch, {f"{branch}-2": "1"})
        repo.push("writer", branch, {f"{branch}-3": "1"})
        return repo.open_pull("writer", branch), first

    def found(*commits):
        return {pull and pull.number for pull in (forge.pull_of(each, "main") for each in commits)}

    def parent(commit):
        git(repo.clone.dir, "fetch", "-q", forge.git_url(), "main")
        return git(repo.clone.dir, "rev-parse", f"{commit}^")

    number, _ = of_two("by-the-forge")
    tip = repo.merge(number, "rebase")
    assert found(tip, parent(tip)) == {number} and forge.pull_of(tip, "release") is None

    number, first = of_two("merged")
    assert found(*repo.merge_locally([number]), first) == {number}

    number, _ = of_two("pushed")
    [first, _] = repo.clone.rebase("pushed")
    repo.push("writer", "pushed", {"amended": "1"}, force=True)  # Gitea forgets the earlier pushes
    assert found(*repo.merge_locally([number], "fast-forward"), first) == {number}

    number, _ = of_two("picked")
    assert found(parent(repo.merge_locally([number], "rebase")[0])) == {number}

    number, _ = of_two("squashed")
    assert found(*repo.merge_locally([number], "squash")) == {number}
    assert found(repo.push("maintainer", "main", {"ring.c": "2"})) == {None}
