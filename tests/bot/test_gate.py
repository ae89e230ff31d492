from dataclasses import replace

import pytest

from sgate.bot.requests.gate import gates
from sgate.model.bot import BotCommand, PipelineResult, RunRequest, SeenHead, SeenPull, Verb
from sgate.model.job import Selection
from sgate.model.run import State
from sgate.report.links import PageLinks

COMMIT = "c" * 40


def requested(
    state, base="main", by_maintainer=False, path="sgate.yml", gate="demo", is_gating=True, **fields
):
    results = (PipelineResult(path, gate, state, run=1, is_gating=is_gating, **fields),)
    made = RunRequest(
        "key", BotCommand(Verb.RUN), COMMIT, "topic", 0, 1, base, prepared=True, results=results
    )
    return replace(made, by_maintainer=by_maintainer)


def states(requests, bases=("main",)):
    pulls = [SeenPull(number, SeenHead(COMMIT, 0), base) for number, base in enumerate(bases)]
    numbered = [replace(each, id=number) for number, each in enumerate(requests)]
    return {status.context: status.state for status in gates(numbered, pulls, PageLinks("http://ci"))}


PASSED, FAILED, CANCELLED = requested(State.PASSED), requested(State.FAILED), requested(State.CANCELLED)
COMING = replace(PASSED, prepared=False, results=())
WEAKER = {"weakenings": ("removes the job: slow",)}


@pytest.mark.parametrize(
    ("requests", "state"),
    [
        ([PASSED], "success"),
        ([requested(State.ERROR)], "error"),
        ([PASSED, FAILED], "failure"),
        ([PASSED, requested(State.RUNNING)], "pending"),
        ([FAILED, requested(State.SKIPPED)], "success"),
        ([requested(State.SKIPPED), FAILED], "failure"),
        ([FAILED, requested(State.PASSED, is_gating=False)], "failure"),
        ([PASSED, requested(State.FAILED, is_gating=False)], "success"),
        ([CANCELLED, requested(State.PASSED, is_gating=False)], "error"),
        ([CANCELLED, COMING], "pending"),
        ([CANCELLED, replace(COMING, stop_reason="killed")], "error"),
        (
            [CANCELLED, replace(COMING, command=BotCommand(Verb.RUN, selection=Selection(skip_test=True)))],
            "error",
        ),
        ([requested(State.PASSED, **WEAKER)], "failure"),
        ([requested(State.PASSED, by_maintainer=True, **WEAKER)], "success"),
    ],
)
def test_the_newest_full_request_decides(requests, state):
    assert states(requests) == {"sgate/demo": state}


def test_partial_runs_alone_make_no_gate():
    assert states([requested(State.PASSED, is_gating=False), COMING]) == {}


def test_a_pass_against_one_base_says_nothing_of_another():
    easy = requested(State.PASSED, base="no-tests")
    assert states([easy], ["main"]) == states([easy], ["no-tests", "main"]) == {"sgate/demo": "pending"}
    assert states([FAILED, easy], ["no-tests", "main"]) == {"sgate/demo": "failure"}
    assert states([PASSED, easy], ["no-tests", "main", "main"]) == {"sgate/demo": "success"}
    assert states([FAILED, easy], []) == {"sgate/demo": "success"}


def test_two_pipelines_of_one_name_must_both_pass():
    assert states([FAILED, requested(State.PASSED, path="new.yml")]) == {"sgate/demo": "failure"}
    twins = states([FAILED, requested(State.PASSED, path="new.yml", gate="Demo")])
    assert twins == {"sgate/demo": "failure", "sgate/Demo": "failure"}
    both = states([FAILED, requested(State.PASSED, path="docs.yml", gate="docs")])
    assert both == {"sgate/demo": "failure", "sgate/docs": "success"}
