from dataclasses import replace

import pytest

from sgate.bot import tasks
from sgate.model.bot import BotCommand, Followup, FollowupKind, Message, RunRequest, Verb
from sgate.model.trigger import TriggerKind
from sgate.protocol import codec

REQUEST = RunRequest("key", BotCommand(Verb.RUN), "c" * 40, "topic", 0, 7)
AFTER_MERGE = replace(REQUEST, pull=None, trigger=TriggerKind.MERGE)


@pytest.mark.parametrize(
    ("task", "key"),
    [
        (tasks.PollForge(), "poll"),
        (tasks.AcknowledgeCommand(55, 7), "acknowledge (55, 7)"),
        (tasks.SyncPull(7), "look at pull request 7"),
        (tasks.StartRequest(7), "prepare runs of pull request 7"),
        (tasks.PublishRequest(3), "report on order 3"),
        (tasks.SendMessage(7), "send to pull request 7"),
        (tasks.RunFollowup(Followup(FollowupKind.REVIEW, "comment-55", "c")), "chore comment-55"),
        (tasks.PollLabelsAndExternalCi(["any", "listing"]), "survey labels and other CI"),
    ],
)
def test_a_key_holds_what_tells_two_tasks_apart(task, key):
    assert task.key == key


def test_the_trigger_says_which_task_starts_a_request():
    assert tasks.to_start(REQUEST) == tasks.StartRequest(7)
    assert tasks.to_start(AFTER_MERGE) == tasks.StartBranchRequest(TriggerKind.MERGE)


def test_the_default_branch_keeps_its_stored_lane():
    assert [codec.encode(Message(request.lane))["pull"] for request in (REQUEST, AFTER_MERGE)] == [7, 0]
