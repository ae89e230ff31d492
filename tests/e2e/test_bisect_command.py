"""`sgate bisect` as it is typed: its errors, its report, and what else shows its run."""

import signal

from tests.support.pages import serving
from tests.support.project import read_until

PIPELINE = """
    stages:
      check:
        run: while test -e "$MARKS/hold"; do sleep 0.1; done; test ! -e broken
"""


def with_history(project):
    """Three commits after the tag `good`, of which the second merges what breaks the job."""
    project.pipeline(PIPELINE)
    project.commit("Start")
    project.git("tag", "good")
    project.git("switch", "-q", "-c", "side")
    project.write("broken", "")
    project.commit("Break it")
    project.git("switch", "-q", "main")
    project.commit("Tidy up")
    project.git("merge", "-q", "--no-ff", "-m", "Merge <side>", "side")
    project.commit("Go on")


def test_bad_input_is_refused_with_its_cure(on_local):
    def refusal(good="good", bad="main", *more):
        return on_local.sgate("bisect", "--good", good, "--bad", bad, *more, expect=2).stderr

    on_local.pipeline(PIPELINE)
    assert "not in a git repository" in refusal()
    with_history(on_local)
    assert "Did you mean 'good'?" in refusal("goood")
    assert "swapped" in refusal("main", "good")
    assert "same commit" in refusal("main", "HEAD")
    assert "'check'" in refusal("good", "main", "--stage-list", "chekc")
    assert "needs a job with `tests`" in refusal("good", "main", "--test", "sum")
    assert "takes a duration" in refusal("good", "main", "--budget", "long")
    assert on_local.status() is None


def test_a_killed_bisection_is_resumed_and_its_revert_mends_the_job(on_local):
    with_history(on_local)
    merge = on_local.git("rev-parse", "main~").strip()
    process = on_local.start("bisect", "--good", "good", "--bad", "main")
    read_until(process, "narrowing the range")
    process.kill()
    process.communicate()

    result = on_local.json("resume")
    assert (result["outcome"], result["culprit"], result["range"]) == ("culprit", merge, [merge])
    assert sum(probe["passed"] + probe["failed"] for probe in result["probes"]) <= 30
    shown = on_local.sgate("status", "--wait").stdout
    assert f"{merge} Merge <side>" in shown and result["revert"] in shown
    log = shown.partition("Log:")[2].split("\n")[0].split()
    assert "failed" in on_local.sgate(*log[1:]).stdout
    with serving(on_local) as client:
        assert "Merge &lt;side&gt;" in client.get("/runs/1").text
        assert result["summary"] in client.get("/runs").text
    on_local.git(*result["revert"].split()[1:])
    assert not (on_local.root / "broken").exists()


def test_ctrl_c_leaves_it_undecided(on_local):
    with_history(on_local)
    (on_local.marks / "hold").touch()
    process = on_local.start("bisect", "--good", "good", "--bad", "main")
    read_until(process, "suspected")
    process.send_signal(signal.SIGINT)
    assert "undecided" in on_local.finish(process, expect=130).stdout
    assert len(on_local.status()["range"]) == 3
    assert "no JUnit" in on_local.sgate("report", "--junit", "-", expect=2).stderr
