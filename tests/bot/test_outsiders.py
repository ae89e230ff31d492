"""Strangers' pull requests and pushes."""

import base64
import os
from pathlib import Path

import pytest

from tests.support.bot import Served, eventually
from tests.support.tools import wait_for

pytestmark = pytest.mark.slow

PIPELINE = """\
name: demo
params: {{MARKS: {marks}}}
stages:
  unit:
    secrets: [DEPLOY_KEY]
    run: |
      env > $MARKS/env-$SGATE_RUN
      cp -r .git $MARKS/git-$SGATE_RUN
      git cat-file --batch-all-objects --batch-check > $MARKS/objects-$SGATE_RUN
      echo "$SGATE_WORKSPACE" >> $MARKS/ran
"""


@pytest.mark.parametrize(("forge", "webhook"), [("gitea", True), ("github", False)], indirect=["forge"])
def test_an_outsider_runs_only_what_was_approved_and_only_as_a_guest(forge, project, guest, webhook):
    project.site["clusters"]["guest"], folder = guest
    marks = folder / "marks"
    marks.mkdir()
    (marks / "ran").touch()
    for path in (marks, marks / "ran"):
        path.chmod(0o777)
    project.marks = marks
    pipeline = PIPELINE.format(marks=marks)
    repo = forge.repository({"sgate.yml": pipeline})
    project.site["secrets"] = {"DEPLOY_KEY": {"env": "SITE_KEY"}}
    project.env["SITE_KEY"] = "key-of-the-site"
    settings = {"outsiders_cluster": "guest", "secrets": ["DEPLOY_KEY"], "run_on_push": True}
    with Served(project, repo, webhook, **settings) as served:
        insiders = repo.push("writer", "feature", {"feature.txt": ""})
        repo.open_pull("writer", "feature")
        assert served.gate(insiders)["state"] == "success"
        assert "DEPLOY_KEY=key-of-the-site" in project.mark("env-1")

        first = repo.push("outsider", "fix", {"sgate.yml": f"{pipeline}    cpus: 1\n"})
        number = repo.open_pull("outsider", "fix")
        for command in ("/bot run", f"/ok to test {first}", "/bot skip --comment trust me"):
            repo.comment("outsider", number, command)
        assert f"/ok to test {first}" in served.ask("writer", number, "/bot run")
        assert "The plan follows" in served.comment_with(number, "changes `sgate.yml`")
        greeting, _ = repo.comments(number)
        assert "/ok to test SHA" in greeting and not repo.statuses(first)

        second = repo.push("outsider", "fix", {"a.txt": ""})
        assert "is not the head" in served.ask("writer", number, f"/ok to test {first}")
        served.ask("writer", number, f"/ok to test {second[:10]}", "passed**")
        assert served.gate(second)["state"] == "success"
        eventually(lambda: "#SBATCH" in repo.comments(number)[0] or "cpus" in repo.comments(number)[0])

        third = repo.push("outsider", "fix", {"b.txt": ""})
        assert f"/ok to test {third}" in served.ask("maintainer", number, "/bot run")
        assert "no earlier full pass" in served.ask("maintainer", number, "/bot reuse-pipeline", "earlier")
        assert not repo.statuses(third) and len(repo.comments(number)) == 6

    own, guests = project.mark("ran")
    assert own.startswith(str(project.workdir)) and guests.startswith(str(folder / "guest"))
    assert "key-of-the-site" not in "".join(project.mark("env-2"))
    objects = "".join(project.mark("objects-2"))
    assert second in objects and insiders not in objects
    token = project.env["FORGE_TOKEN"].encode()
    for folder in (project.marks, Path(os.environ["SGATE_HOME"])):
        for file in filter(Path.is_file, folder.rglob("*")):
            assert token not in file.read_bytes() and base64.b64encode(token)[:20] not in file.read_bytes(), (
                file
            )


def test_what_a_poll_learns_late(github, project):
    """Under the forge's lock, several things happen between two polls."""
    repo = github.repository(
        {"sgate.yml": "name: demo\nstages: {unit: {run: 'true'}, slow: {run: 'true'}}\n"}
    )

    def push_with_a_late_record(by):
        with github.lock:
            head = repo.push("guest", "fork", {"by.txt": by})
            owner, record = repo.activity.pop(0)
            before = len(github.requests)
        wait_for(lambda: any("/activity" in each.path for each in github.requests[before:]))
        with github.lock:
            repo.activity.insert(0, (owner, record | {"actor": {"login": by}}))
        return head

    with Served(project, repo, users=["guest"], run_on_push=True) as served:
        repo.push("guest", "fork", {"a.txt": ""})
        number = repo.open_pull("guest", "fork")
        served.comment_with(number, "after a push")
        assert served.gate(push_with_a_late_record("guest"))["state"] == "success"
        strangers = push_with_a_late_record("outsider")
        served.comment_with(number, "/ok to test SHA")
        assert not repo.statuses(strangers)

        repo.push("writer", "change", {"sgate.yml": "name: demo\nstages: {unit: {run: 'true'}}\n"})
        number = repo.open_pull("writer", "change")
        for pusher, state in (("writer", "failure"), ("maintainer", "success")):
            with github.lock:
                command = repo.comment("maintainer", number, "/bot run")
                head = repo.push(pusher, "change", {"by.txt": pusher})
            served.answer(number, command, "passed**")
            served.gate(head, state, saying="maintainer" if state == "failure" else "passed")

        with github.lock:
            command = repo.comment("maintainer", number, "/bot skip --coment typo")
            github.ahead_s += 1
            repo.edit_comment("maintainer", command, "/bot skip --comment typo")
        assert "as a new comment" in served.answer(number, command)
