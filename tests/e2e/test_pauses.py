"""Whose jobs a pause holds, and how a run ends that pauses leave nothing to test."""

import shutil
import time

import pytest

from sgate.engine.clusters import Clusters
from sgate.engine.plan.plan import Options, make_plan
from sgate.model.job import Pause
from sgate.model.run import State
from sgate.model.trigger import Trigger, TriggerKind
from sgate.site.settings import read_site_file
from sgate.source.git import project_of
from sgate.store.store import Store

PIPELINE = "name: demo\nstages: {lint: {run: 'true'}, unit: {run: 'true'}}\n"
WHY = ("--reason", "new driver", "--owner", "lab-team")


@pytest.fixture
def project(on_local):
    on_local.write("sgate.yml", PIPELINE)
    on_local.write("ci/nightly.yml", PIPELINE)
    on_local.commit()
    on_local.site["repos"] = [
        {"name": "acme/one", "token_env": "TOKEN", "pipelines": ["sgate.yml", "ci/nightly.yml"]},
        {"name": "acme/two", "token_env": "TOKEN"},
    ]
    return on_local


def is_paused(project, path, repo=None):
    store = Store()
    trigger = Trigger(TriggerKind.PULL_REQUEST, repo, "request", "topic", 1) if repo else Trigger()
    with Clusters(read_site_file(project.save_site()), store.home) as clusters:
        plan = make_plan(Options(project.root / path, trigger=trigger), clusters, store)
    return plan.jobs[1].state is State.PAUSED


def test_a_pause_holds_its_own_pipeline_in_every_checkout_and_no_namesake(project):
    shutil.copytree(project.root, project.root.parent / "namesake")
    project.git("worktree", "add", "-q", "../tree")
    project.git("clone", "-q", ".", "../clone")
    project.sgate("pause", "unit", *WHY)
    places = (".", "../tree", "../clone", "../namesake", "ci/nightly.yml")
    assert [place for place in places if is_paused(project, place)] == [".", "../tree", "../clone"]
    assert not is_paused(project, "sgate.yml", "acme/one")
    project.sgate("pause", "unit", "--pipeline", "../namesake", *WHY)
    project.sgate("unpause", "unit")
    assert [place for place in places if is_paused(project, place)] == ["../namesake"]
    assert "namesake" in project.sgate("unpause", "unit", expect=2).stderr
    assert project.json("unpause", "unit", "--all")["pauses"] == []


def test_the_operator_pauses_a_pipeline_of_the_bot_whatever_a_change_calls_it(project):
    assert "--pipeline" in project.sgate("pause", "unit", "--repo", "acme/one", *WHY, expect=2).stderr
    assert "acme/one" in project.sgate("pause", "unit", "--repo", "acme/on", *WHY, expect=2).stderr
    [pause] = project.json("pause", "unit", "--repo", "acme/one", "--pipeline", "sgate.yml", *WHY)["pauses"]
    assert pause["pipeline"] == "acme/one/sgate.yml"
    project.write("sgate.yml", PIPELINE.replace("demo", "other"))
    assert is_paused(project, "sgate.yml", "acme/one")
    assert not is_paused(project, "ci/nightly.yml", "acme/one")
    assert not is_paused(project, "sgate.yml", "acme/two") and not is_paused(project, "sgate.yml")


def test_a_pause_of_all_pipelines_must_be_asked_for(project):
    (project.root / "sgate.yml").unlink()
    assert "--all" in project.sgate("pause", "unit", *WHY, expect=2).stderr
    assert project.json("pause", "unit", "--all", *WHY)["pauses"][0]["pipeline"] is None
    assert is_paused(project, "ci/nightly.yml") and is_paused(project, "ci/nightly.yml", "acme/one")
    assert project.json("unpause", "unit")["pauses"] == []


def test_a_build_for_paused_tests_is_no_pass(on_local):
    Store().pauses.add(Pause("unit", "new driver", "lab-team", time.time() + 3600))
    on_local.pipeline("stages: {build: {run: touch a, artifacts: a}, unit: {needs: build, run: 'true'}}")
    run = on_local.run(expect=3)
    assert (run.states(), run["partial"]) == ({"build": "passed", "unit": "paused"}, True)
    assert on_local.run("--skip-test")["state"] == "passed"


@pytest.mark.parametrize(
    "url",
    ["git@example.org:acme/one.git", "https://me:token@example.org/acme/one/", "ssh://example.org/acme/one"],
)
def test_clones_of_one_remote_are_one_project(project, url):
    project.git("remote", "add", "origin", url)
    assert project_of(project.root) == "example.org/acme/one"
