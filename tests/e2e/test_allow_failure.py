"""What `allow_failure` excuses, and what it does not."""

from xml.etree import ElementTree

import pytest

from tests.support.tools import wait_for


@pytest.fixture
def project(on_local):
    return on_local


def test_an_allowed_failure_is_reported_and_stops_nothing(project):
    project.pipeline("""
        stages:
          soak:
            matrix: {new: ["true"]}
            allow_failure: ${{ matrix.new }}
            run: "echo 'error: no ring'; exit 1"
          after: {needs: soak, allow_failure: true, run: "true"}
          first: {run: 'until [ -e $MARKS/go ]; do sleep 0.05; done'}
          second: {needs: first, run: "true"}
    """)
    process = project.start("run", "--json")
    wait_for(lambda: "failed (allowed)" in project.sgate("status", expect=None).stdout)
    (project.marks / "go").touch()
    run = project.result(process)
    assert (run["state"], run["partial"]) == ("passed", False)
    assert run.states() == {"soak-true": "failed", "after": "skipped", "first": "passed", "second": "passed"}
    assert [job["allow_failure"] for job in run["jobs"]] == [True, True, False, False]
    assert "1 failed (allowed), 1 skipped, 2 passed" in project.sgate("status").stdout

    files = {kind: project.marks / f"report.{kind}" for kind in ("junit", "markdown", "html")}
    project.sgate("report", *(word for kind, path in files.items() for word in (f"--{kind}", str(path))))
    assert all("failed (allowed)" in path.read_text() for path in files.values())
    junit = ElementTree.parse(files["junit"]).getroot()
    assert (junit.get("failures"), junit.get("errors")) == ("0", "0")
    assert "no ring" in junit.find("testsuite[@name='soak-true']/testcase/skipped").text


def test_a_failure_counts_where_a_required_job_needs_the_job_whatever_the_run_selects(project):
    project.pipeline("""
        stages:
          build: {allow_failure: true, run: "false"}
          pack: {allow_failure: true, needs: build, run: "true"}
          unit: {needs: pack, run: "true"}
    """)
    assert "allow_failure does not apply" in project.sgate("run", expect=1).stdout
    assert "allow_failure: does not apply" in project.sgate("plan").stdout
    project.sgate("run", "--stage-list", "build", expect=1)


def test_a_run_without_a_required_pass_vouches_for_nothing_and_a_failure_outlasts_the_key(project):
    stage = "stages: {unit: {inputs: data.txt, run: 'test ! -e $MARKS/broken', allow_failure: %s}}"
    project.write("data.txt", "")
    project.pipeline(stage % "false")
    project.commit()
    assert not project.run()["partial"]
    (project.marks / "broken").touch()
    project.pipeline(stage % "true")
    run = project.run("--disable-reuse-test")
    assert (run["state"], run["partial"]) == ("passed", True)
    assert "No required job passed" in project.sgate("status").stdout
    project.pipeline(stage % "false")
    assert project.run("--reuse-test", expect=1).states() == {"unit": "failed"}
