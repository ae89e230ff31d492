"""`sgate run --schedule`, and what other runs take from its results."""

import pytest

PIPELINE = """
    schedules:
      nightly: {cron: "0 2 * * *", params: {REF: master}}
      clean: "@weekly"
    stages:
      build:
        inputs: sgate.yml
        cache: c
        run: mkdir -p c; echo $REF >> c/seen; echo $(cat c/seen) >> $MARKS/built
      soak: {when: nightly, needs: build, run: "true"}
"""


@pytest.fixture
def scheduled(project):
    project.params["REF"] = "stable"
    project.pipeline(PIPELINE)
    project.commit()
    return project


def test_a_schedule_builds_clean_and_leaves_other_runs_no_cache_of_its_parameters(scheduled):
    first = scheduled.run()
    assert (first["schedule"], first.job("soak")["note"]) == (None, "nightly")
    scheduled.run("--schedule", "clean")
    nightly = scheduled.run("--schedule", "nightly")
    assert (nightly["schedule"], nightly["partial"], nightly.job("soak")["state"]) == (
        "nightly",
        False,
        "passed",
    )
    scheduled.run("--disable-reuse-test")
    assert scheduled.mark("built") == ["stable", "stable", "master", "stable stable"]


def test_plan_shows_schedules_and_bad_flags_are_refused(scheduled):
    plan = scheduled.json("plan", "--schedule", "nightly")
    nightly = plan["schedules"][0]
    assert [job["name"] for job in plan["jobs"]] == nightly["jobs"] == ["build", "soak"]
    assert nightly["params"] == {"REF": "master"} and nightly["next"].endswith("T02:00:00Z")
    assert "contradicts" in scheduled.sgate("run", "--schedule", "clean", "--reuse-test", expect=2).stderr
