"""What the bot's runs reuse, and what a pause does to the gate."""

import pytest

from tests.support.bot import ENDED, Served, jobs_of

pytestmark = pytest.mark.slow

PIPELINE = """
name: demo
stages:
  build: {run: touch a, artifacts: a}
  unit: {needs: build, run: 'test ! -e MARKS/broken'}
"""


def test_only_a_red_run_is_finished_and_paused_tests_pass_no_gate(github, project):
    repo = github.repository({"sgate.yml": PIPELINE.replace("MARKS", str(project.marks))})
    with Served(project, repo, webhook=True) as served:
        head = repo.push("writer", "change", {"notes.txt": "changed"})
        number = repo.open_pull("writer", "change")

        def ran(*words):
            return served.ask("writer", number, "/bot run", *words or ENDED)

        (project.marks / "broken").touch()
        assert jobs_of(ran()) == {"build": "passed", "unit": "failed"}
        red = served.gate(head, "failure")
        project.sgate("pause", "unit", "--repo", repo.name, "--reason", "new driver", "--owner", "lab-team")
        ran("ended in error")
        assert served.gate(head) == red
        project.sgate("unpause", "unit", "--repo", repo.name)
        (project.marks / "broken").unlink()
        assert jobs_of(ran()) == {"build": "reused", "unit": "passed"}
        assert jobs_of(ran()) == {"build": "passed", "unit": "passed"}
