"""What the gate, the merge queue and the default branch make of a job that may fail."""

from dataclasses import replace

import pytest

from sgate.model.default_branch import Standing
from sgate.model.merge_queue import QueueCause
from sgate.model.run import State
from sgate.model.verdict import Category
from tests.bot.test_queue_findings import job, judged, view
from tests.support.bot import ENDED, Served
from tests.support.branch import Branch, steps

PIPELINE = """\
name: demo
stages:
  unit: {run: sh unit.sh}
  soak: {run: "echo 'error: no ring'; exit 1", allow_failure: true}
"""


@pytest.mark.slow
def test_the_gate_passes_beside_an_allowed_failure_that_the_change_did_not_allow_itself(github, project):
    repo = github.repository({"sgate.yml": PIPELINE, "unit.sh": "true"})
    with Served(project, repo, webhook=True) as served:
        head = repo.push("writer", "change", {"notes.txt": ""})
        number = repo.open_pull("writer", "change")
        assert "#### `soak` failed (allowed)" in served.ask("writer", number, "/bot run", *ENDED)
        assert "Failed (allowed): soak" in served.gate(head, "success")["description"]
        own = repo.statuses(head)["sgate/demo/soak"]
        assert own["state"] == "success" and "failed (allowed)" in own["description"]

        head = repo.push("writer", "change", {"sgate.yml": PIPELINE.replace(", allow_failure: true", "")})
        assert "`soak` did not pass in it" in served.ask("maintainer", number, f"/bot reuse-pipeline {head}")
        assert "sgate/demo" not in repo.statuses(head)

        lenient = {"sgate.yml": PIPELINE + "defaults: {allow_failure: true}\n", "unit.sh": "false"}
        head = repo.push("writer", "change", lenient)
        assert "allows the failure of the job `unit`" in served.ask("writer", number, "/bot run", *ENDED)
        served.gate(head, "failure", saying="maintainer")
        assert repo.statuses(head)["sgate/demo/unit"]["state"] == "failure"
        served.ask("maintainer", number, f"/bot run {head}", "stays pending")
        served.gate(head, "pending", saying="No required job passed")


@pytest.mark.parametrize("category", [Category.CODE, Category.PREEXISTING])
def test_the_queue_blames_nobody_for_an_allowed_failure(category):
    allowed = job(State.FAILED, category, name="soak", may_fail=True)
    outcome = judged(view(State.ERROR, allowed, job(State.ERROR, Category.NODE)))
    assert outcome.reason.cause is QueueCause.SETBACK and "`unit`" in outcome.reason.summary


def test_an_allowed_failure_is_none_of_the_default_branch_until_the_key_is_removed():
    red = steps("soak", "no ring")
    allowed = red._replace(job=replace(red.job, may_fail=True))
    branch = Branch()
    branch.run(steps("soak"))
    assert branch.run(allowed) == [] and not branch.failures
    [failure] = branch.run(red)
    assert failure.jobs[0].good_end.commit == "c1"
    assert branch.run(allowed) == []
    assert branch.failures[failure.key].tests[0].standing is Standing.ALLOWED
    assert [(each.key, each.episode) for each in branch.run(red)] == [(failure.key, 2)]
