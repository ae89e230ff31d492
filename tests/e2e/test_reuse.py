import contextlib
import sys
from dataclasses import replace

import pytest

from sgate.store.store import Store

CHAIN = """
    env: {FLAVOUR: plain}
    stages:
      build:
        run: echo build >> "$MARKS/ran"; cp source built; echo V=1 >> "$SGATE_OUTPUT"
        artifacts: [built]
      test:
        needs: build
        run: echo test >> "$MARKS/ran"; test "$(cat built)$V" = one1 -o -e other; test ! -e "$MARKS/broken"
"""
TESTS = """
    import os, pathlib, pytest

    MARKS = pathlib.Path(os.environ["MARKS"])

    @pytest.fixture(autouse=True)
    def note(request):
        with open(MARKS / "ran", "a") as file:
            print(request.node.name, file=file)

    def test_good(): pass
    def test_skips(): pytest.skip()
    def test_mended(): assert (MARKS / "mended").exists()
"""


@pytest.fixture
def project(on_local):
    on_local.write("source", "one")
    on_local.pipeline(CHAIN)
    return on_local


def test_passed_jobs_are_skipped_and_their_artifacts_feed_the_rest(anywhere):
    anywhere.write("source", "one")
    anywhere.pipeline(CHAIN)
    (anywhere.marks / "broken").touch()
    anywhere.run(expect=1)
    (anywhere.marks / "broken").unlink()
    anywhere.env["SHLVL"] = "7"
    assert anywhere.run().states() == {"build": "reused", "test": "passed"}
    run = anywhere.run("--reuse-test")
    assert (run.states(), run["partial"]) == ({"build": "reused", "test": "reused"}, False)
    assert anywhere.mark("ran") == ["build", "test", "test"]


CHANGES = {
    "source": lambda project: project.write("other", ""),
    "commit": lambda project: project.commit(),
    "tag": lambda project: project.git("tag", "v2"),
    "variable": lambda project: project.env.update(CFLAGS="-O3"),
    "cluster": lambda project: project.site.update(default_cluster="local"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_nothing_is_reused_after_a_change(project, change):
    project.commit()
    project.run()
    CHANGES[change](project)
    assert set(project.run("--reuse-test").states().values()) == {"passed"}


def build_in_red_run(project, *flags):
    (project.marks / "broken").touch()
    return project.run(*flags, expect=1).states()["build"]


def age(run_id, hours):
    with contextlib.closing(Store()) as store:
        view = store.runs.view(run_id)
        jobs = [
            replace(job, oldest_pass=job.oldest_pass and job.oldest_pass - hours * 3600) for job in view.jobs
        ]
        store.runs.save(replace(view.run, created=view.run.created - hours * 3600), jobs, ())


def test_only_a_last_run_that_did_not_pass_is_finished(project):
    project.run()
    assert [build_in_red_run(project) for _ in range(3)] == ["passed", "reused", "reused"]
    project.run("--stage-list", "build")
    assert build_in_red_run(project) == "passed"


def test_a_run_of_other_source_in_between_does_not_count(project):
    build_in_red_run(project)
    other = project.write("other", "")
    project.run("--stage-list", "build")
    other.unlink()
    assert build_in_red_run(project) == "reused"


def test_red_runs_keep_no_pass_alive_beyond_a_day(project):
    build_in_red_run(project)
    age(1, hours=23)
    assert build_in_red_run(project) == "reused"
    age(1, hours=2)
    assert build_in_red_run(project) == "passed"
    age(3, hours=25)
    assert build_in_red_run(project, "--reuse-test") == "reused"


def test_a_post_merge_run_reuses_only_when_asked(project):
    build_in_red_run(project)
    assert build_in_red_run(project, "--post-merge") == "passed"
    assert build_in_red_run(project, "--post-merge", "--reuse-test") == "reused"


def test_a_cancelled_run_is_finished_and_one_that_still_runs_is_not(on_local):
    on_local.pipeline("""
        stages:
          build: {run: "true"}
          test: {needs: build, run: 'echo x >> "$MARKS/began"; test -e "$MARKS/go" || sleep 100'}
    """)
    live = []
    for count in (1, 2):
        live.append(on_local.start("run", "--json"))
        on_local.wait_for_mark("began", count)
    for process in live:
        process.terminate()
    assert [on_local.result(each, expect=130).states()["build"] for each in live] == ["passed", "passed"]
    (on_local.marks / "go").touch()
    assert on_local.run().states() == {"build": "reused", "test": "passed"}


def test_flags_and_parameters_decide_what_is_reused(project, tmp_path):
    project.run()
    assert set(project.run("--param", f"MARKS={tmp_path}").states().values()) == {"passed"}
    assert set(project.run("--reuse-test", 2).states().values()) == {"passed"}
    assert set(project.run("--reuse-test", 1).states().values()) == {"reused"}
    assert set(project.run("--reuse-test").states().values()) == {"reused"}
    assert "no run 99" in project.sgate("run", "--reuse-test", 99, expect=2).stderr


def test_newer_failure_outweighs_an_older_pass(project):
    project.run()
    (project.marks / "broken").touch()
    project.run("--disable-reuse-test", expect=1)
    assert project.run("--reuse-test", expect=1).states() == {"build": "reused", "test": "failed"}


def test_only_the_tests_that_passed_are_skipped_and_history_shows_them(on_local):
    on_local.write("test_all.py", TESTS)
    on_local.env["PATH"] = f"{sys.prefix}/bin:/usr/bin:/bin"
    on_local.pipeline("name: suite\nstages: {unit: {experiments: true, tests: {pytest: test_all.py}}}")
    on_local.run(expect=1)
    (on_local.marks / "mended").touch()
    tests = on_local.run().job("unit")["tests"]
    assert (tests["passed"], tests["reused"], tests["skipped"]) == (2, 1, 1)
    on_local.run("--reuse-test")
    assert [on_local.mark("ran").count(test) for test in ("test_good", "test_skips")] == [1, 3]
    assert [row["job"] for row in on_local.json("tests", "where", "test_good")["tests"]] == ["unit"]
    assert len(on_local.json("tests", "slow")["tests"]) == 2
    assert on_local.json("tests", "flaky")["tests"] == []


def test_failure_outside_the_tests_is_not_cured_by_leaving_them_out(on_local):
    on_local.write("test_leak.py", "def test_leaks(): open('leak', 'w').close()")
    on_local.env["PATH"] = f"{sys.prefix}/bin:/usr/bin:/bin"
    on_local.pipeline("stages: {unit: {tests: {pytest: .}, steps: [{run: test ! -e leak, always: true}]}}")
    for _ in range(2):
        assert on_local.run(expect=1).job("unit")["tests"]["reused"] == 0


@pytest.mark.parametrize("experiments", ["false", "true"])
def test_a_failure_is_not_cured_by_leaving_out_the_test_that_causes_it(on_local, experiments):
    on_local.write("test_it.py", "seen = []\ndef test_a(): seen.append(1)\ndef test_b(): assert not seen")
    on_local.provide_pytest()
    on_local.pipeline(f"stages: {{unit: {{experiments: {experiments}, tests: {{pytest: .}}}}}}")
    for _ in range(2):
        assert on_local.run(expect=1).job("unit")["tests"]["failed"] == ["test_it.py::test_b"]


def test_a_test_that_is_mended_may_break_one_that_passed_after_it(on_local):
    tests = """
    import os
    loaded = []
    def test_load(): loaded.append(open(os.environ["MARKS"] + "/data").read())
    def test_default(): assert not loaded
    """
    on_local.write("test_it.py", tests)
    on_local.provide_pytest()
    on_local.pipeline("stages: {unit: {tests: {pytest: .}}}")
    on_local.run(expect=1)
    (on_local.marks / "data").touch()
    assert on_local.run(expect=1).job("unit")["tests"]["failed"] == ["test_it.py::test_default"]


def test_a_build_of_the_base_serves_other_changes_for_a_day(on_local):
    on_local.pipeline("""
        stages:
          build: {run: cp source built, artifacts: built}
          test: {needs: build, experiments: true, run: grep good built}
    """)
    on_local.write("source", "good")
    on_local.commit()

    def base_build(source):
        on_local.write("source", source)
        return [job["state"] for job in on_local.run("--base", "main", expect=1)["base_jobs"]]

    assert [base_build("bad"), base_build("worse")] == [["passed"], ["reused"]]
    age(1, hours=25)
    assert base_build("worst") == ["passed"]
