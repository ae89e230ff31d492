"""A pull request's run tests its merge into the base, on the real Gitea."""

import json

import pytest

from tests.support.bot import ENDED, Served, jobs_of

pytestmark = pytest.mark.slow

PIPELINE = """\
name: demo
stages:
  unit: {run: '. ./lib.sh; for test in tests/*.sh; do . ./$test; done'}
  docs: {run: 'true', paths: [docs]}
"""
FILES = {"sgate.yml": PIPELINE, "lib.sh": "total() { :; }\n", "tests/a.sh": "total\n", "docs/a": ""}


def test_the_base_counts_as_of_each_command(gitea, project):
    repo = gitea.repository(FILES)
    head = repo.push("writer", "rename", {"lib.sh": "sum_all() { :; }\n", "tests/a.sh": "sum_all\n"})
    number = repo.open_pull("writer", "rename")
    base = repo.push("maintainer", "main", {"sgate.yml": PIPELINE + "  lint: {run: 'true'}\n", "docs/b": ""})
    with Served(project, repo, webhook=True) as served:
        answer = served.ask("writer", number, "/bot run", *ENDED)
        assert jobs_of(answer) == {"unit": "passed", "lint": "passed"}
        assert f"`main` at {base}" in answer and "tests less" not in answer
        served.gate(head, "success", saying=base[:10])
        tested = json.loads(project.sgate("status", 1, "--json").stdout)["tested"]
        assert (tested["head"], tested["base"]) == (head, base) and tested["commit"] not in (head, base)
        assert f"{head[:10]} merged into main at {base[:10]}" in project.sgate("status", 1).stdout
        again = served.ask("writer", number, "/bot run --reuse-test", *ENDED)
        assert set(jobs_of(again).values()) == {"reused"}

        base = repo.push("maintainer", "main", {"tests/b.sh": "total\n"})
        answer = served.ask("writer", number, "/bot run", *ENDED)
        assert jobs_of(answer)["unit"] == "failed" and "preexisting" not in answer
        served.gate(head, "failure", saying=base[:10])
        assert "Run 2 tested" in served.ask("maintainer", number, f"/bot reuse-pipeline {head}", "is passed")
        served.gate(head, "success")

        base = repo.push("maintainer", "main", {"lib.sh": "total() { true; }\n"})
        answer = served.ask("writer", number, "/bot run --stage-list lint", "Nothing was run")
        assert f"conflicts with `main` at {base} in `lib.sh`" in answer
        served.gate(head, "failure", saying="Merge conflict with main in lib.sh")
        assert "run 4 " not in served.log()
