"""Against the fake GitHub, which refuses any request that GitHub's own description does not allow."""

import sys

import pytest

from tests.support.bot import Served
from tests.support.model import StandInModel
from tests.support.tools import wait_for

pytestmark = pytest.mark.slow

PIPELINE = """\
name: demo
params: {{MARKS: {marks}}}
stages:
  unit:
    run: |
      while [ -e $MARKS/hold ]; do sleep 0.1; done
      {python} check.py
  soak:
    when: post-merge
    run: echo "$SGATE_COMMIT" >> $MARKS/soaked
"""


def files(project):
    return {"sgate.yml": PIPELINE.format(marks=project.marks, python=sys.executable), "check.py": "pass\n"}


def test_an_app_annotates_and_the_model_delays_nothing(github, project):
    repo = github.repository(files(project) | {"check.py": "# a\n# b\npass\n"}, private=True)
    app = {"id": github.app_id, "key_file": github.app_key_file()}
    with StandInModel() as model:
        model.says({"cause": "The ring is closed twice.", "fix": "Close it once."})
        model.stalls()
        project.site["model"] = {"url": model.url, "name": "small"}
        with Served(project, repo, webhook=True, app=app, label={"name": "approved"}) as served:
            issue = repo.open_issue("writer", "Seen at night", "ValueError: the ring buffer was closed twice")
            text = "# a\n# b\nimport sys\nraise ValueError('the ring buffer was closed twice')\n"
            head = repo.push("writer", "change", {"check.py": text})
            number = repo.open_pull("writer", "change")
            repo.push("maintainer", "main", {"check.py": "# Moves the lines.\n# a\n# b\npass\n"})
            command = repo.comment("writer", number, "/bot run")
            assert served.gate(head)["state"] == "failure"
            assert "language model" not in served.answer(number, command, f"#{issue}")
            model.released.set()
            served.answer(number, command, "The ring is closed twice")

            [check] = wait_for(lambda: [each for each in repo.checks.values() if each.get("conclusion")])
            assert (check["name"], check["conclusion"]) == ("sgate/demo (report)", "failure")
            [note] = check["annotations"]
            assert (note["path"], note["start_line"]) == ("check.py", 4)

            model.says({"findings": [{"path": "check.py", "line": 3, "message": "Unused import."}]})
            assert "check.py:3" in served.ask("writer", number, "/bot review", "Review by")
            repo.review("maintainer", number)
            wait_for(lambda: repo.labels(number) == ["approved"])


def test_reports_outlast_lost_answers_outages_and_deletion(github, project):
    github.page_size, github.ahead_s = 2, -300
    repo = github.repository(files(project))
    with Served(project, repo, post_merge=True) as served:
        head = repo.push("writer", "change", {"a.txt": ""})
        number = repo.open_pull("writer", "change")
        (project.marks / "hold").touch()
        github.limit_secondarily(1, method="POST")
        github.fail_next(None, method="POST", after_effect=True)
        command = repo.comment("writer", number, "/bot run")
        repo.comment("outsider", number, f"Mine now.\n\n<!-- sgate:comment-{command} -->")
        served.answer(number, command, "is running")
        served.gate(head, "pending")

        github.stop()
        repo.delete_comment(next(c["id"] for c in repo.comments_on(number) if c["user"]["login"] == "bot"))
        (project.marks / "hold").unlink()
        wait_for(lambda: "Run 1 passed" in served.log())
        served.kill()
        served.start()
        github.start()
        assert served.gate(head)["state"] == "success"
        served.answer(number, command, "passed**")
        assert len(repo.comments(number)) == 1 and not project.mark("soaked")

        merged = repo.push("maintainer", "main", {"b.txt": ""})
        assert served.gate(merged)["state"] == "success"
        assert project.mark("soaked") == [merged]


def test_each_pipeline_has_its_own_gate_and_takes_the_names_it_knows(github, project):
    docs = "name: docs\nstages: {spell: {run: 'true'}, links: {when: manual, run: 'true'}}\n"
    repo = github.repository(files(project) | {"ci/docs.yml": docs})
    with Served(project, repo, webhook=True, pipelines=["sgate.yml", "ci/docs.yml"]) as served:
        head = repo.push("writer", "change", {"a.txt": ""})
        number = repo.open_pull("writer", "change")
        assert "`demo`" not in served.ask("writer", number, "/bot run --stage-list spell", "`docs` passed")
        assert "No stage or job" in served.ask("writer", number, "/bot run --stage-list spel", "Nothing")
        repo.comment("writer", number, "/bot run --extra-stage links")
        assert served.gate(head)["state"] == served.gate(head, name="docs")["state"] == "success"
        jobs = {name.rpartition("/")[2] for name in repo.statuses(head) if name.count("/") == 2}
        assert jobs == {"unit", "spell", "links"}


def test_serve_does_not_start_without_its_secrets_or_twice(github, project):
    served = Served(project, github.repository(files(project)), webhook=True)
    for variable in ("FORGE_TOKEN", "HOOK_SECRET"):
        value, project.env[variable] = project.env[variable], ""
        assert variable in project.sgate("serve", expect=2).stderr
        project.env[variable] = value
    with served:
        assert "Another `sgate serve`" in project.sgate("serve", "--listen", "127.0.0.1:0", expect=2).stderr
