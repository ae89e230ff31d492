"""Each command, typed into the real Gitea. Jobs run on this host."""

import hmac
import json
import re

import pytest

from tests.support.bot import ENDED, SECRET, Served, eventually, jobs_of

pytestmark = pytest.mark.slow

STAGES = """\
  build: {kind: build, run: *work}
  unit: {needs: build, backend: cpp, run: *work}
  torch: {backend: pytorch, run: *work}
  soak: {when: post-merge, run: *work}
  rare: {when: manual, run: *work}
"""
SHORT = "  unit: {run: *work}\n"


def pipeline(project, stages=SHORT, name="demo"):
    """A job fails if the commit has a file `break-JOB`, and waits while the mark `hold` is there."""
    return f"""\
name: {name}
params: {{MARKS: {project.marks}}}
x-work: &work |
  echo "$SGATE_JOB" >> $MARKS/run-$SGATE_RUN
  echo "output of $SGATE_JOB"
  while [ -e $MARKS/hold ]; do sleep 0.1; done
  test ! -e break-$SGATE_JOB
stages:
{stages}"""


def opened(repo, branch="change", files=None, login="writer"):
    head = repo.push(login, branch, files or {"notes.txt": branch})
    return repo.open_pull(login, branch), head


def run_of(answer):
    return int(re.search(r"Run (\d+)", answer)[1])


def test_the_flags_of_run(gitea, project):
    repo = gitea.repository({"sgate.yml": pipeline(project, STAGES)})
    with Served(project, repo, webhook=True) as served:
        number, head = opened(repo)

        def ran(flags):
            return served.ask("writer", number, f"/bot run {flags}", *ENDED)

        partial = ran("--skip-test")
        assert jobs_of(partial) == {"build": "passed"} and "partly tested" in partial
        assert jobs_of(ran("--stage-list  \u201cunit, rare\u201d --reuse-test")) == {
            "build": "reused",
            "unit": "passed",
            "rare": "passed",
        }
        assert jobs_of(ran('--test-backend "pytorch" --detailed-log')) == {"torch": "passed"}
        assert "output of torch" in served.log() and "output of unit" not in served.log()
        assert "selected no job" in served.ask("writer", number, "/bot run --only-multi-gpu-test", "Run ")
        eventually(lambda: repo.statuses(head).get("sgate/demo/torch", {}).get("state") == "success")
        assert "sgate/demo" not in repo.statuses(head)

        everything = ran('--post-merge --extra-stage "rare" --reuse-test 1')
        assert jobs_of(everything) == {"build": "reused"} | dict.fromkeys(
            ("unit", "torch", "soak", "rare"), "passed"
        )
        green = served.gate(head)
        assert green["state"] == "success" and green["target_url"].endswith(f"/runs/{run_of(everything)}")
        assert jobs_of(ran("--disable-reuse-test --skip-test")) == {"build": "passed"}

        assert "Did you mean 'unit'" in served.ask(
            "writer", number, "/bot run --extra-stage untit", "Nothing"
        )
        assert "exactly one job" in served.ask("writer", number, "/bot run --debug", "Nothing")
        assert "no run 99" in served.ask("writer", number, "/bot run --reuse-test 99", "no run")
        assert "`--skip-test`" in served.ask("writer", number, "/bot run --skip-tests")
        assert served.gate(head) == green

        repo.push("writer", "change", {"break-torch": ""})
        assert jobs_of(ran("--disable-fail-fast")) == {"build": "passed", "unit": "passed", "torch": "failed"}
        debugged = ran("--debug --stage-list torch")
        assert f"sgate shell {run_of(debugged)} torch" in debugged
        served.ask("writer", number, "/bot kill")
        eventually(
            lambda: (
                project.sgate("shell", run_of(debugged), "torch", "--", "true", expect=None).returncode == 2
            )
        )


@pytest.mark.parametrize(("forge", "webhook"), [("gitea", False), ("github", True)], indirect=["forge"])
def test_killing_skipping_and_reusing(forge, project, webhook):
    repo = forge.repository({"sgate.yml": pipeline(project)})
    hold = project.marks / "hold"
    with Served(project, repo, webhook) as served:
        number, first = opened(repo)
        served.ask("maintainer", number, f"/bot reuse-pipeline {first}", "no earlier full pass")
        hold.touch()
        replaced = repo.comment("writer", number, "/bot run")
        project.wait_for_mark("run-1")
        narrowed = repo.comment("writer", number, "/bot run --stage-list unit")
        assert "replaced it" in served.answer(number, replaced, "was cancelled")
        assert served.gate(first)["state"] == "error"
        served.answer(number, narrowed, "is running")
        assert "Killed run 2" in served.ask("writer", number, "/bot kill")
        assert "`writer` killed it" in served.answer(number, narrowed, "was cancelled")

        hold.unlink()
        served.ask("writer", number, "/bot run", "passed**")
        served.gate(first, "success")

        hold.touch()
        second = repo.push("writer", "change", {"break-unit": ""})
        late = repo.comment("writer", number, "/bot run")
        project.wait_for_mark("run-4")
        assert "maintainers only" in served.ask("writer", number, "/bot skip --comment mine")
        served.ask("maintainer", number, "/bot skip --comment \u201conly @docs\u201d", "`only @docs`")
        hold.unlink()
        served.answer(number, late, "failed**")
        eventually(lambda: repo.statuses(second)["sgate/demo/unit"]["state"] == "failure")

        hold.touch()
        third = repo.push("writer", "change", {"more.txt": ""})
        stale = repo.comment("writer", number, "/bot run")
        project.wait_for_mark("run-5")
        fourth = repo.push("writer", "change", {"other.txt": ""}, force=True)
        served.answer(number, stale, "was cancelled")
        assert "made it stale" in served.answer(number, stale, "force-push has removed")
        assert served.gate(third)["state"] == "error" and not repo.statuses(fourth)
        assert "force-push" not in served.answer(number, late)

        killed = repo.comment("writer", number, "/bot run")
        project.wait_for_mark("run-6")
        served.ask("maintainer", number, "/bot reuse-pipeline", "reused the full pass of [run 3]")
        served.answer(number, killed, "was cancelled")
        assert served.gate(fourth, "success")["description"] == "maintainer reused run 3"
        assert served.gate(second)["description"] == "Skipped by maintainer: only @docs"


def test_what_is_no_command_and_what_came_too_late(gitea, project):
    repo = gitea.repository({"sgate.yml": pipeline(project)})
    number, head = opened(repo)
    old = repo.call("writer", "POST", f"/issues/{number}/comments", body="/bot run")
    eventually(
        lambda: (
            repo.call("writer", "POST", f"/issues/{number}/comments", body="tick")["created_at"]
            > old["created_at"]
        )
    )
    with Served(project, repo, webhook=True) as served:
        edited = repo.comment("writer", number, "Looks fine.")
        repo.comment("writer", number, "> /bot run\n\n```\n/bot run\n```")
        served.ask("bot", number, "/bot -h")  # the token's user is a person too
        repo.edit_comment("writer", edited, "/bot run")

        delivery = repo.call("writer", "GET", f"/issues/comments/{edited}") | {
            "id": 10**6,
            "body": "/bot kill",
        }
        event = {"action": "created", "repository": {"full_name": repo.name}, "is_pull": True}
        body = json.dumps(event | {"issue": {"number": number}, "comment": delivery}).encode()

        def deliver(secret):
            signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
            return served.post(
                body, {"X-Gitea-Event": "issue_comment", "X-Gitea-Signature": signature}
            ).status_code

        assert deliver("guessed") == served.post(body, {"X-Gitea-Event": "issue_comment"}).status_code == 401
        served.ask("writer", number, "/bot")
        assert len(repo.comments(number)) == 3
        assert deliver(SECRET) == deliver(SECRET) == 200
        served.answer(number, 10**6, "nothing to kill")

        served.kill()
        skip = repo.comment("maintainer", number, "/bot skip --comment typo")
        pushed = repo.push("writer", "change", {"break-unit": ""})
        served.start()
        assert deliver(SECRET) == 200
        assert f"/bot skip {pushed}" in served.answer(number, skip, "push may have come")
        assert "not the head" in served.ask("maintainer", number, f"/bot skip {head} --comment typo")
        assert not repo.statuses(pushed) and not repo.statuses(head)
        served.ask("maintainer", number, f"/bot skip {pushed} --comment typo", "skipped the tests")
        assert served.gate(pushed)["state"] == "success"
        assert len(repo.comments(number)) == 7 and project.status() is None


def test_a_change_that_tests_less_needs_a_maintainer(gitea, project):
    two = pipeline(project, SHORT + "  slow: {run: *work}\n  nightly: {run: *work}\n")
    repo = gitea.repository({"sgate.yml": two})
    project.site["default_cluster"] = "test"
    project.sgate("pause", "nightly", "--all", "--reason", "new driver", "--owner", "lab-team")
    with Served(project, repo, webhook=True) as served:
        renamed = pipeline(project, SHORT + "  nightly: {run: *work}\n", name="easy")
        number, head = opened(repo, files={"sgate.yml": renamed})
        assert "removes the job `slow`" in served.comment_with(number, "changes `sgate.yml`")
        answer = served.ask("writer", number, "/bot run", "passed**")
        assert "removes the job `slow`" in answer and "maintainer" in answer
        assert re.search("Paused.*`nightly`.*lab-team.*new driver.*Queue depth: \\d", answer)
        assert served.gate(head)["state"] == "failure" and "sgate/easy" not in repo.statuses(head)
        repo.comment("maintainer", number, "/bot run")
        assert "Paused: nightly. Queue depth:" in served.gate(head, "success")["description"]

        repo.push("maintainer", "release", {"old.txt": ""})
        eventually(lambda: "release" in [each["name"] for each in repo.call("writer", "GET", "/branches")])
        repo.call("writer", "PATCH", f"/pulls/{number}", base="release")
        served.gate(head, "pending", saying="release")
        repo.call("writer", "PATCH", f"/pulls/{number}", base="main")
        served.gate(head, "success")

        for text, error in ((two + "  x: {runn: a}\n", "sgate.yml:12"), (None, "no such file")):
            head = repo.push("writer", "change", {"sgate.yml": text})
            answer = served.ask("maintainer", number, "/bot run", "did not run")
            assert error in answer and "checkouts" not in answer
            assert served.gate(head)["state"] == "failure"
