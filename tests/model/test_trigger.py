import pytest

from sgate.model.bot import RunRequest
from sgate.model.run import Run
from sgate.model.trigger import Trigger, TriggerKind
from sgate.protocol import codec

RUN = {
    "pipeline": "p",
    "path": "sgate.yml",
    "created": 1,
    "snapshot": {"tree": "t", "content": "c", "root": "/"},
}
REQUEST = {"key": "k", "command": {"verb": "run"}, "commit": "c", "branch": "b", "created": 1}


def test_a_run_of_format_4_without_an_origin_is_manual():
    assert codec.decode(Run, {**RUN, "origin": None}).trigger == Trigger(TriggerKind.MANUAL)


@pytest.mark.parametrize(("pull", "kind"), [(7, TriggerKind.PULL_REQUEST), (None, TriggerKind.MERGE)])
def test_the_bots_records_of_format_4_get_their_kind(pull, kind):
    origin = {"repo": "a/b", "request": "r", "branch": "b", "pull_request": pull, "outsider": True}
    run = codec.decode(Run, {**RUN, "origin": origin})
    assert run.trigger == Trigger(kind, "a/b", "r", "b", pull, outsider=True)
    assert codec.decode(RunRequest, {**REQUEST, "pull": pull}).trigger is kind


@pytest.mark.parametrize("kind", TriggerKind)
def test_a_stored_kind_is_kept_without_a_pull_request(kind):
    run = codec.decode(Run, {**RUN, "origin": {"kind": kind.value}})
    assert codec.loads(Run, codec.dumps(run)).trigger.kind is kind
    assert codec.decode(RunRequest, {**REQUEST, "trigger": kind.value}).trigger is kind


def test_a_trigger_with_a_repository_never_has_a_manual_runs_permissions():
    assert Trigger(repo="a/b", outsider=True).by_server
    assert not Trigger().by_server
