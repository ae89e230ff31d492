import os

import pytest

pytestmark = pytest.mark.slow

ENDLESS = "9" * 5000


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["logs", ENDLESS, "unit"], "a run's number"),
        (["run", "--reuse-test", ENDLESS], "the number of a run"),
        (["report", "--html", "out", "--junit", "./out"], "a file of its own"),
        (["pause", "", "--reason", "repairs", "--owner", "me"], "Name what to pause"),
    ],
)
def test_bad_arguments_are_refused(project, words, says):
    assert says in project.sgate(*words, expect=2).stderr


def test_closed_output_is_discarded(project):
    project.pipeline("stages: {unit: {run: echo hello}}")
    for command in ("run", "status", "logs"):
        project.finish(project.start(command, preexec_fn=lambda: os.close(1)))
    assert project.json("status")["state"] == "passed"
