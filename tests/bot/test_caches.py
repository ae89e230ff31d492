"""Whose caches the bot's runs read and write."""

import pytest

from tests.support.bot import ENDED, Served

pytestmark = pytest.mark.slow

PIPELINE = """
name: demo
stages:
  build:
    cache: c
    run: mkdir -p c; cat name >> c/seen; echo $(cat c/seen) >> MARKS/seen
"""


def test_a_pull_request_adds_to_mains_cache_only_for_itself_and_an_outsider_saves_none(
    github, project, guest
):
    project.site["clusters"]["guest"], folder = guest
    project.marks = folder / "marks"
    project.marks.mkdir()
    (project.marks / "seen").touch()
    for path in (project.marks, project.marks / "seen"):
        path.chmod(0o777)
    repo = github.repository({"sgate.yml": PIPELINE.replace("MARKS", str(project.marks)), "name": ""})
    with Served(project, repo, webhook=True, post_merge=True, outsiders_cluster="guest") as served:

        def merged(name):
            assert served.gate(repo.push("maintainer", "main", {"name": name}))["state"] == "success"

        merged("main\n")
        for user, branch, command in (
            ("writer", "change", "/bot run"),
            ("outsider", "fix", "/ok to test {}"),
        ):
            head = repo.push(user, branch, {"name": f"{user}\n"})
            number = repo.open_pull(user, branch)
            for _ in range(2):
                served.ask("writer", number, command.format(head), *ENDED)
        merged("again\n")
    seen = ["main", "main writer", "main writer writer", "outsider", "outsider", "main again"]
    assert project.mark("seen")[-6:] == seen
