"""A failure on the pull request, while its experiments still run."""

import json

import httpx
import pytest

from tests.support.bot import ENDED, Served

pytestmark = pytest.mark.slow

PIPELINE = "name: demo\nparams: {}\nstages:\n  unit: {{tests: {{pytest: -q tests}}}}\n"
# The first try fails at once. Its trials wait while the mark `hold` is there.
SUITE = """\
import os, pathlib, time

def test_sum():
    marks = pathlib.Path(os.environ["MARKS"])
    while (marks / "tried").exists() and (marks / "hold").exists():
        time.sleep(0.1)
    (marks / "tried").touch()
    assert not os.path.exists("broken"), "the sum is wrong"
"""


def test_a_failure_is_shown_at_once_and_its_verdict_replaces_it(github, project):
    (project.marks / "hold").touch()
    project.provide_pytest()
    pipeline = PIPELINE.format(json.dumps(project.params))
    repo = github.repository({"sgate.yml": pipeline, "tests/test_a.py": SUITE})
    with Served(project, repo) as served:
        head = repo.push("writer", "change", {"broken": "yes"})
        number = repo.open_pull("writer", "change")
        command = repo.comment("writer", number, "/bot run")
        early = served.answer(number, command, "not final")
        assert all(each in early for each in ("experiments are under way", "test_sum", "the sum is wrong"))
        served.gate(head, "pending", saying="Not final, experiments are under way. Failure in unit")
        served.gate(head, "pending", name="demo/unit", saying="Not final")
        assert "the sum is wrong" in project.sgate("status").stdout
        for path in ("", "/jobs/unit", "/jobs/unit/attempts/1/log"):
            page = httpx.get(f"{served.url}/runs/1{path}", trust_env=False).text
            assert "not final" in page.lower() and "the sum is wrong" in page

        (project.marks / "hold").unlink()
        assert "not final" not in served.answer(number, command, *ENDED).lower()
        assert "Not final" not in served.gate(head, "failure")["description"]
