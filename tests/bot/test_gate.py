from dataclasses import replace

import pytest

from sgate.bot.requests.gate import gates
from sgate.model.bot import BotCommand, PipelineResult, RunRequest, SeenHead, SeenPull, Verb
from sgate.model.job import Selection
from sgate.model.run import State
from sgate.report.links import PageLinks

COMMIT = "c" * 40


def order(state, base="main", by_maintainer=False, path="sgate.yml", gate="demo", gates=True, **part):
    parts = (PipelineResult(path, gate, state, run=1, gates=gates, **part),)
    made = RunRequest("key", BotCommand(Verb.RUN), COMMIT, "topic", 0, 1, base, prepared=True, parts=parts)
    return replace(made, by_maintainer=by_maintainer)


def states(orders, bases=("main",)):
    pulls = [SeenPull(number, SeenHead(COMMIT, 0), base) for number, base in enumerate(bases)]
    numbered = [replace(each, id=number) for number, each in enumerate(orders)]
    return {status.context: status.state for status in gates(numbered, pulls, PageLinks("http://ci"))}


PASSED, FAILED, CANCELLED = order(State.PASSED), order(State.FAILED), order(State.CANCELLED)
COMING = replace(PASSED, prepared=False, parts=())
WEAKER = {"weakenings": ("removes the job: slow",)}


@pytest.mark.parametrize(
    ("orders", "state"),
    [
        ([PASSED], "success"),
        ([order(State.ERROR)], "error"),
        ([PASSED, FAILED], "failure"),
        ([PASSED, order(State.RUNNING)], "pending"),
        ([FAILED, order(State.SKIPPED)], "success"),
        ([order(State.SKIPPED), FAILED], "failure"),
        ([FAILED, order(State.PASSED, gates=False)], "failure"),
        ([PASSED, order(State.FAILED, gates=False)], "success"),
        ([CANCELLED, order(State.PASSED, gates=False)], "error"),
        ([CANCELLED, COMING], "pending"),
        ([CANCELLED, replace(COMING, stop="killed")], "error"),
        (
            [CANCELLED, replace(COMING, command=BotCommand(Verb.RUN, selection=Selection(skip_test=True)))],
            "error",
        ),
        ([order(State.PASSED, **WEAKER)], "failure"),
        ([order(State.PASSED, by_maintainer=True, **WEAKER)], "success"),
    ],
)
def test_the_newest_full_order_decides(orders, state):
    assert states(orders) == {"sgate/demo": state}


def test_partial_runs_alone_make_no_gate():
    assert states([order(State.PASSED, gates=False), COMING]) == {}


def test_a_pass_against_one_base_says_nothing_of_another():
    easy = order(State.PASSED, base="no-tests")
    assert states([easy], ["main"]) == states([easy], ["no-tests", "main"]) == {"sgate/demo": "pending"}
    assert states([FAILED, easy], ["no-tests", "main"]) == {"sgate/demo": "failure"}
    assert states([PASSED, easy], ["no-tests", "main", "main"]) == {"sgate/demo": "success"}
    assert states([FAILED, easy], []) == {"sgate/demo": "success"}


def test_two_pipelines_of_one_name_must_both_pass():
    assert states([FAILED, order(State.PASSED, path="new.yml")]) == {"sgate/demo": "failure"}
    twins = states([FAILED, order(State.PASSED, path="new.yml", gate="Demo")])
    assert twins == {"sgate/demo": "failure", "sgate/Demo": "failure"}
    both = states([FAILED, order(State.PASSED, path="docs.yml", gate="docs")])
    assert both == {"sgate/demo": "failure", "sgate/docs": "success"}
